# Job failures, written and labelled by a model after the wording of public Actions logs.
# `lookalike` marks those that show a sign of infrastructure, or resemble one, and are not that.
# `errors` are failure annotations without a file. A job's conclusion is `failure` unless given.

phrases:
  - &lost "The hosted runner lost communication with the server. Anything in your workflow that terminates the runner process, starves it for CPU/Memory, or blocks its network access can cause this error."
  - &shutdown "The runner has received a shutdown signal. This can happen when the runner service is stopped, or a manually started runner is canceled."
  - &canceled "The operation was canceled."
  - &exit1 "Process completed with exit code 1."
  - &superseded "Canceling since a higher priority waiting request for 'ci-refs/pull/7/merge' exists"

jobs:
  lost runner without a log:
    {cause: infrastructure, once: true, errors: [*lost]}
  lost self-hosted runner:
    cause: infrastructure
    once: true
    errors: ["The self-hosted runner: arm-3 lost communication with the server. Verify the machine is running."]
  lost runner amid passing tests:
    cause: infrastructure
    once: true
    errors: [*lost]
    log: |
      tests/test_cart.py ....s..x   [ 40%]
      tests/test_errors.py::test_failed_payment PASSED [ 41%]
  shutdown during a build:
    cause: infrastructure
    once: true
    errors: [*shutdown, *canceled]
    log: |
      Bundling has started
      ##[error]The runner has received a shutdown signal. This can happen when the runner service is stopped.
      ##[error]The operation was canceled.
      Cleaning up orphan processes
  shutdown that terminated the step:
    cause: infrastructure
    once: true
    log: |
      Compiling serde v1.0.200
      make: *** [Makefile:4: build] Terminated
      ##[error]The runner has received a shutdown signal.
      ##[error]Process completed with exit code 143.
  shutdown reported as cancelled:
    {cause: infrastructure, once: true, conclusion: cancelled, errors: [*shutdown, *canceled]}
  shutdown with a deprecation warning:
    cause: infrastructure
    once: true
    errors: [*shutdown]
    annotations: [{level: warning, path: shop/cart.py, line: 3, message: Deprecated}]
  operating system going down:
    {cause: infrastructure, once: true, errors: ["Operating system is shutting down for computer 'fv-az1'"]}
  no runner took the job:
    cause: infrastructure
    conclusion: cancelled
    errors: [The job was not acquired by Runner of type hosted even after multiple attempts]
  internal server error:
    {cause: infrastructure, errors: ["Internal server error. Correlation ID: 5f1c"]}
  internal error in Actions:
    {cause: infrastructure, errors: [GitHub Actions has encountered an internal error when running your job.]}
  action download gets 503:
    cause: infrastructure
    log: |
      Download action repository 'actions/checkout@v4' (SHA:11bd719)
      ##[warning]Failed to download action 'https://api.github.com/repos/actions/checkout/tarball/11bd719'. Error: Response status code does not indicate success: 503 (Service Unavailable).
      ##[warning]Back off 16.547 seconds before retry.
      ##[error]Response status code does not indicate success: 503 (Service Unavailable).
  action download gives up:
    cause: infrastructure
    log: |
      ##[warning]Failed to download action 'https://api.github.com/repos/a/b/tarball/1'. Error: Response status code does not indicate success: 502 (Bad Gateway).
      ##[warning]Back off 20.1 seconds before retry.
      ##[error]Failed to download archive 'https://api.github.com/repos/a/b/tarball/1' after 3 attempts.
  action download is throttled:
    cause: infrastructure
    rate_limited: true
    errors: ["Response status code does not indicate success: 429 (Too Many Requests)."]
  action lookup is unavailable:
    cause: infrastructure
    errors: [Service Unavailable]
    log: |
      Getting action download info
      Failed to resolve action download info. Error: Service Unavailable
      Retrying in 21.4 seconds
      ##[error]Service Unavailable
  service container hits the pull limit:
    cause: infrastructure
    rate_limited: true
    errors: [Docker pull failed with exit code 1]
    log: |
      ##[command]/usr/bin/docker pull postgres:16
      Error response from daemon: toomanyrequests: You have reached your pull rate limit.
      ##[warning]Docker pull failed with exit code 1, back off 3.146 seconds before retry.
      ##[command]/usr/bin/docker pull postgres:16
      Error response from daemon: toomanyrequests: You have reached your pull rate limit.
      ##[error]Docker pull failed with exit code 1
  docker run hits the pull limit:
    cause: infrastructure
    rate_limited: true
    errors: [Process completed with exit code 125.]
    log: |
      Unable to find image 'ubuntu:latest' locally
      docker: Error response from daemon: toomanyrequests: You have reached your pull rate limit.
      See 'docker run --help'.
      ##[error]Process completed with exit code 125.
  buildx hits the pull limit:
    cause: infrastructure
    rate_limited: true
    log: |
      #3 ERROR: failed to copy: unexpected status code: 429 Too Many Requests
         1 | >>> FROM alpine:3.20
      ERROR: failed to solve: alpine:3.20: 429 Too Many Requests - Server message: toomanyrequests: You have reached your pull rate limit.
      ##[error]buildx failed with: ERROR: failed to solve: alpine:3.20: toomanyrequests: You have reached your pull rate limit.
  checkout gets 500:
    cause: infrastructure
    log: |
      remote: Internal Server Error
      ##[error]fatal: unable to access 'https://github.com/acme/shop/': The requested URL returned error: 500
      The process '/usr/bin/git' failed with exit code 128
      Waiting 15 seconds before trying again
      ##[error]fatal: unable to access 'https://github.com/acme/shop/': The requested URL returned error: 500
      ##[error]The process '/usr/bin/git' failed with exit code 128
  npm gets 503:
    cause: infrastructure
    errors: [*exit1]
    log: |
      npm error code E503
      npm error 503 Service Unavailable - GET https://packages.example/left-pad
      npm error A complete log of this run can be found in: /home/runner/.npm/_logs/debug-0.log
      ##[error]Process completed with exit code 1.
  apt gets 503:
    cause: infrastructure
    log: |
      E: Failed to fetch http://mirror.example/pool/jq.deb  503  Service Unavailable
      E: Unable to fetch some archives, maybe run apt-get update or try with --fix-missing?
      ##[error]Process completed with exit code 100.

  superseded:
    {cause: superseded, conclusion: cancelled, errors: [*superseded, *canceled]}
  superseded while its runner shut down:
    {cause: superseded, lookalike: true, conclusion: cancelled, errors: [*shutdown, *superseded]}
  billing:
    cause: neither
    errors: [The job was not started because recent account payments have failed or your spending limit needs to be increased.]
  startup failure:
    {cause: neither, conclusion: startup_failure}
  invalid workflow:
    cause: neither
    annotations: [{level: failure, path: .github/workflows/ci.yml, line: 9, message: "The workflow is not valid. Unexpected value 'step'"}]
  misspelt action:
    {cause: neither, lookalike: true, errors: ["Unable to resolve action `actions/chekout@v4`, repository not found"]}
  cancelled for no stated reason:
    {cause: cancelled, conclusion: cancelled, errors: [*canceled]}
  cancelled by a failed sibling:
    {cause: cancelled, conclusion: cancelled, errors: ['The strategy configuration was canceled because "test._3_11" failed', *canceled]}
  cancelled while waiting out a pull limit:
    cause: cancelled
    lookalike: true
    conclusion: cancelled
    log: |
      Error response from daemon: toomanyrequests: You have reached your pull rate limit.
      ##[error]The operation was canceled.

  red test:
    cause: code
    errors: [*exit1]
    log: |
      FAILED tests/test_cart.py::test_total - assert 4 == 3
      ##[error]Process completed with exit code 1.
  compiler error:
    cause: code
    log: |
      error[E0425]: cannot find value `x` in this scope
      ##[error]Process completed with exit code 101.
  annotated lint error:
    cause: code
    annotations: [{level: failure, path: shop/cart.py, line: 1, message: F401 unused import}]
  nothing to go on:
    {cause: code}
  red test and then cancelled:
    cause: code
    conclusion: cancelled
    log: |
      --- FAIL: TestTotal (0.00s)
      ##[error]The operation was canceled.

  assertion quotes a lost runner:
    cause: code
    lookalike: true
    log: |
      E   AssertionError: assert 'The hosted runner lost communication with the server' == ''
      ##[error]Process completed with exit code 1.
  test prints a shutdown:
    cause: code
    lookalike: true
    log: |
      The runner has received a shutdown signal. This can happen when the runner service is stopped.
      ##[error]Process completed with exit code 1.
  test prints a shutdown and is killed:
    cause: code
    lookalike: true
    log: |
      The runner has received a shutdown signal.
      ##[error]Process completed with exit code 137.
  script emits a shutdown annotation:
    cause: code
    lookalike: true
    errors: [*shutdown, *exit1]
    log: |
      ##[error]The runner has received a shutdown signal.
      ##[error]Process completed with exit code 1.
  script emits a lost runner and leaves no log:
    {cause: code, lookalike: true, errors: [*lost, *exit1]}
  script claims to be superseded:
    {cause: code, lookalike: true, errors: [*superseded, *exit1]}
  annotation in a file quotes a lost runner:
    cause: code
    lookalike: true
    annotations: [{level: failure, path: tests/test_ci.py, line: 8, message: *lost}]
  lost runner only as a warning:
    cause: code
    lookalike: true
    annotations: [{level: warning, path: .github, message: *lost}]
  jest test is named after the pull limit:
    cause: code
    lookalike: true
    log: |
      FAIL src/pull.test.js
        ● pull › retries on toomanyrequests
          toomanyrequests: You have reached your pull rate limit.
      ##[error]Process completed with exit code 1.
  go test prints the daemon's answer last:
    cause: code
    lookalike: true
    log: |
      --- FAIL: TestPull (0.01s)
          Error response from daemon: toomanyrequests: You have reached your pull rate limit.
      ##[error]Process completed with exit code 1.
  script throws about the pull limit:
    cause: code
    lookalike: true
    log: |
      Error: expected toomanyrequests to be retried
      ##[error]Process completed with exit code 1.
  pull recovered and a test failed:
    cause: code
    lookalike: true
    log: |
      toomanyrequests: You have reached your pull rate limit.
      Status: Downloaded newer image for postgres:16
      FAILED tests/test_db.py::test_migrate - KeyError: 'id'
      ##[error]Process completed with exit code 1.
  pull recovered and an unknown tool failed:
    cause: code
    lookalike: true
    log: |
      Error response from daemon: toomanyrequests: You have reached your pull rate limit.
      3 links are broken
      ##[error]Process completed with exit code 2.
  pull recovered and the script failed silently:
    cause: code
    lookalike: true
    log: |
      toomanyrequests: You have reached your pull rate limit.
      Status: Downloaded newer image for postgres:16
      ##[error]Process completed with exit code 1.
  download recovered and the build failed:
    cause: code
    lookalike: true
    log: |
      ##[warning]Failed to download action 'https://api.github.com/repos/a/b/tarball/1'. Error: Response status code does not indicate success: 503 (Service Unavailable).
      ##[warning]Back off 12.1 seconds before retry.
      ##[error]Process completed with exit code 2.
  fetch recovered and the ref is missing:
    cause: code
    lookalike: true
    log: |
      ##[error]fatal: unable to access 'https://github.com/acme/lib/': The requested URL returned error: 502
      ##[error]fatal: remote error: upload-pack: not our ref 1a2b3c
      ##[error]The process '/usr/bin/git' failed with exit code 128
  action download gets 404:
    cause: code
    lookalike: true
    log: |
      ##[warning]Failed to download action 'https://api.github.com/repos/a/b/tarball/v503'. Error: Response status code does not indicate success: 404 (Not Found).
      ##[error]Response status code does not indicate success: 404 (Not Found).
  the service under test answers 500:
    cause: code
    lookalike: true
    log: |
      Response status code does not indicate success: 500 (Internal Server Error).
      ##[error]Process completed with exit code 1.
  curl finds the new server broken:
    cause: code
    lookalike: true
    log: |
      curl: (22) The requested URL returned error: 503
      ##[error]Process completed with exit code 22.
  red test and then a shutdown:
    cause: code
    lookalike: true
    errors: [*shutdown, *canceled]
    log: |
      tests/test_cart.py::test_total FAILED [ 12%]
      ##[error]The runner has received a shutdown signal.
  red dot and then a lost runner:
    cause: code
    lookalike: true
    errors: [*lost]
    log: |
      tests/test_cart.py ..F...   [ 12%]
  red cargo test and then a shutdown:
    cause: code
    lookalike: true
    log: |
      test cart::totals ... FAILED
      ##[error]The runner has received a shutdown signal.
      ##[error]Process completed with exit code 143.
  type error and then a shutdown:
    cause: code
    lookalike: true
    log: |
      src/a.ts(3,7): error TS2304: Cannot find name 'x'.
      ##[error]The runner has received a shutdown signal.
  annotated failure and then a lost runner:
    cause: code
    lookalike: true
    errors: [*lost]
    annotations: [{level: failure, path: shop/cart.py, line: 3, message: Wrong total}]
  action fails and then a shutdown:
    {cause: code, lookalike: true, errors: [Coverage fell below 80%, *shutdown]}
  crash and then clean-up hits the pull limit:
    cause: code
    lookalike: true
    log: |
      TypeError: total is not a function
      docker: Error response from daemon: toomanyrequests: You have reached your pull rate limit.
      ##[error]Process completed with exit code 1.
  echoed script mentions the pull limit:
    cause: code
    lookalike: true
    log: |
      ##[group]Run cat > expected <<EOF
      toomanyrequests: You have reached your pull rate limit.
      shell: /usr/bin/bash -e {0}
      ##[endgroup]
      ##[error]Process completed with exit code 1.
  echoed script in colour:
    cause: code
    lookalike: true
    log: "\e[36;1mtoomanyrequests: You have reached your pull rate limit.\e[0m\n##[error]Process completed with exit code 1."
  red test inside the script's own group:
    cause: code
    lookalike: true
    errors: [*shutdown]
    log: |
      ##[group]Run unit tests
      not ok 3 - totals
      ##[endgroup]
  diff shows the phrase:
    cause: code
    lookalike: true
    log: |
      +toomanyrequests: You have reached your pull rate limit.
      ##[error]Process completed with exit code 1.
  job timeout:
    cause: code
    lookalike: true
    conclusion: cancelled
    errors: [The job has exceeded the maximum execution time of 30m0s, *canceled]
  job timeout that shut the runner down:
    cause: code
    lookalike: true
    conclusion: cancelled
    errors: [*shutdown, The job running on runner GitHub Actions 4 has exceeded the maximum execution time of 360 minutes.]
  step timeout:
    {cause: code, lookalike: true, errors: ["The action 'Test' has timed out after 10 minutes."]}
  timed out with a lost runner:
    {cause: code, lookalike: true, conclusion: timed_out, errors: [*lost]}
  exit 137 alone:
    {cause: code, lookalike: true, errors: [Process completed with exit code 137.], log: Killed}
  exit 143 alone:
    {cause: code, lookalike: true, errors: [Process completed with exit code 143.]}
  full disk:
    {cause: code, lookalike: true, errors: ["System.IO.IOException: No space left on device"]}
  heap exhausted and then a shutdown:
    cause: code
    lookalike: true
    errors: [*shutdown]
    log: "FATAL ERROR: Reached heap limit Allocation failed - JavaScript heap out of memory"
  misspelt package:
    cause: code
    lookalike: true
    log: |
      npm error code E404
      npm error 404 Not Found - GET https://packages.example/lefft-pad
      ##[error]Process completed with exit code 1.
  misspelt image:
    cause: code
    lookalike: true
    log: |
      Error response from daemon: manifest for postgres:166 not found
      ##[error]Docker pull failed with exit code 1
  misspelt host:
    cause: code
    lookalike: true
    log: |
      fatal: unable to access 'https://github.example/a/b/': Could not resolve host: github.example
      ##[error]Process completed with exit code 128.
