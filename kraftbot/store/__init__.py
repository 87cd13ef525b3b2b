"""What must survive a crash: items, events, queued work and blobs."""
