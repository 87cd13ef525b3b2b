# How a failed job reads. Every pattern is a regular expression that must match from the start of
# a line, after its timestamp, indentation and ##[error] or ##[warning]. Case is ignored, except
# under `failures`. Logs are untrusted: give a pattern one `.*` at most.

# The first sign that fits decides. A job's own code can print anything, so `heard_from` says
# where a sign counts:
#   runner  in an error or a failure annotation, unless a process ended with its own exit code
#   setup   the same, or as the step's last words
#   tool    only as the step's last words; earlier, the tool may have tried again and recovered
signs:
  - cause: superseded
    heard_from: runner
    patterns:
      - Cancell?ing since a higher priority waiting request

  - cause: neither
    heard_from: runner
    patterns:
      - .*recent account payments have failed
      - The job was not started because
      - .*maximum execution time while awaiting a runner
      - Invalid workflow file
      - The (?:workflow|template) is not valid
      - Unable to resolve actions?\b
      - Can't find 'action\.ya?ml'

  # A hang is the code's doing until shown otherwise, though the job is reported as cancelled.
  - cause: code
    heard_from: runner
    patterns:
      - .*has exceeded the maximum execution time
      - The action .*has timed out

  # The job itself may have starved the runner, and then it would do so again.
  - cause: infrastructure
    heard_from: runner
    once: true
    patterns:
      - (?:The (?:self-hosted |hosted )?runner\b.*)?lost communication with the server
      - The runner has received a shutdown signal
      - Operating system is shutting down

  - cause: infrastructure
    heard_from: runner
    patterns:
      - (?:The job )?was not acquired by Runner
      - Internal server error\. Correlation ID
      - GitHub Actions has encountered an internal error
      - The hosted runner encountered an error while running your job

  - cause: infrastructure
    heard_from: setup
    rate_limited: true
    patterns:
      - Failed to download action .*\b429 \(
      - 'Response status code does not indicate success: 429'

  - cause: infrastructure
    heard_from: setup
    patterns:
      - 'Failed to download action .*\b5\d\d(?: \(| Service| Bad| Gateway| Internal|\.?$)'
      - 'Response status code does not indicate success: 5\d\d'
      - Action '\S+' download has timed out
      - 'Failed to resolve action download info\. Error: (?:Service Unavailable|Internal Server Error|Bad Gateway|Gateway Time-?out)'

  - cause: infrastructure
    heard_from: tool
    rate_limited: true
    patterns:
      - 'toomanyrequests: '
      - (?:429 Too Many Requests - |You have reached your (?:unauthenticated )?pull rate limit)
      - '(?:Error: ){0,2}(?:docker: |buildx failed|failed to (?:solve|build)|initializing source|Error (?:response from daemon|pulling)).*(?:toomanyrequests|pull rate limit)'
      - '\S+ Error toomanyrequests: '
      - npm (?:error|ERR!) code E429$

  - cause: infrastructure
    heard_from: tool
    patterns:
      - "fatal: unable to access 'https://github\\.com/\\S+ (?:The requested URL returned error: 5\\d\\d|Could not resolve host)"
      - 'error: RPC failed; HTTP 5\d\d'
      - '(?:docker: )?Error response from daemon: .*received unexpected HTTP status: 50[234]'
      - npm (?:error|ERR!) code (?:E50[0234]|ECONNRESET)$
      - 'ERROR: Could not install packages due to an OSError: .*too many 50[234] error responses'
      - 'E: Failed to fetch \S+ +50[234] '

# What follows any failure and says nothing of its cause. Last words come before these.
aftermath:
  - Process completed with exit code \d+
  - The process '[^']+' failed with exit code \d+
  - The operation was cancell?ed
  - The (?:job|run|strategy configuration) was cancell?ed
  - A task was cancell?ed
  - Docker (?:pull|build) failed with exit code \d+
  - (?:Back off|Retrying in|Waiting) [\d.]+ seconds
  - Failed to download archive '\S+ after \d+ attempts
  - Failed to resolve action download info\.$
  - (?:Service Unavailable|Internal Server Error|Bad Gateway|Gateway Time-?out)$
  - (?:See|Run) 'docker \w+ --help'
  - 'npm (?:error|ERR!)(?:$| (?:network|errno|syscall|429|50\d|A complete log)\b)'
  - 'fatal: (?:the remote end hung up|expected (?:flush|.packfile.))'
  - 'E: Unable to fetch some archives'
  - 'g?make(?:\[\d+\])?: (?:\*\*\* \[|Leaving directory)'
  - Cleaning up orphan processes|Terminate orphan process|Post job cleanup

# A test or a check failed. No sign of infrastructure outweighs one of these.
failures:
  - FAIL(?:ED|URES?)?\b
  - '--- FAIL: '
  - '[^\s:]++::\S.* (?:FAILED|ERROR)\b'
  - \[gw\d+\] .*(?:FAILED|ERROR)\b
  - (?:\S+\.py )?[.sxX]*+[FE][.sxXFE]*+(?:\s++\[\s*\d+%\])?$
  - .* (?:\.\.\. (?:FAIL|FAILED|ERROR)|> \S+ FAILED)$
  - 'E {3}|AssertionError|panic: |thread .* panicked at'
  - not ok \d++(?!.*\# TODO)
  - '[●✕✖✗✘×] (?!Console)'
  - (?:=+ |Tests?:? +|Test Files +)?[1-9]\d* (?:failed|failing)\b
  - Found [1-9]\d* errors?\b
  - 'Tests run: \d+, (?:Failures: [1-9]|Failures: 0, Errors: [1-9])'
  - '\d+ examples?, [1-9]\d* failures?'
  - '[^\s:(]++(?::\d++(?::\d++)?:?|\(\d++,\d++\):) (?:- )?(?:(?:fatal )?error\b|[A-Z]+\d+ )'
  - '[^\s:]+\.go:\d+:\d+: '
  - \d++:\d++\s++error\s
  - 'error\[\w+\]: '
  - (?:Would reformat|Segmentation fault|Fatal Python error)
  - .*(?:heap out of memory|No space left on device)

# Something went wrong. That outweighs a sign as well, unless the line is a sign itself.
complaints:
  - '[\w.]*(?:Error|Exception)(?: \[\w+\])?:'
  - 'fatal:|\[error\]'
