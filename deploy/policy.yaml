# The operator's policy, which every replica reads.
max_concurrent: 16
