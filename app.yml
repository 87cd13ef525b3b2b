# The GitHub App's manifest. Set-up adds the addresses of your server.
name: kraftbot
description: Measures, repairs and judges pull requests.
public: false

# Workflows is withheld on purpose, so that no repair can change what CI runs.
default_permissions:
  actions: write # read workflow runs and their logs, rerun failed jobs
  checks: write # the kraftbot check and its buttons
  contents: write # fetch, push repairs, merge, resolve threads
  issues: read # comments on a pull request are delivered as issue comments
  metadata: read # who has write access
  pull_requests: write # comments, reviews, reactions
  statuses: read # CI that reports by commit status

# check_run and check_suite come with the checks permission.
default_events:
  - issue_comment
  - pull_request
  - pull_request_review
  - pull_request_review_comment
  - pull_request_review_thread
  - push
  - status
  - workflow_run
