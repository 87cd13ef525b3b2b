-- wrk's script: post each file in turn, as a delivery with an id of its own.
-- A file is named after its signature. Arguments: a prefix for the ids, then the files.

local deliveries, prefix, sent = {}, "", 0

function init(args)
  prefix = args[1]
  for index = 2, #args do
    local body = io.open(args[index], "rb"):read("*a")
    local whole = wrk.format("POST", nil, {
      ["Content-Type"] = "application/json",
      ["X-GitHub-Event"] = "pull_request",
      ["X-GitHub-Delivery"] = "DELIVERY_ID",
      ["X-Hub-Signature-256"] = args[index]:match("[^/]+$"),
    }, body)
    deliveries[index - 1] = { whole:match("^(.-)DELIVERY_ID(.*)$") }
  end
end

function request()
  sent = sent + 1
  local around = deliveries[sent % #deliveries + 1]
  return string.format("%s%s-%012d%s", around[1], prefix, sent, around[2])
end

function done(summary, latency)
  local errors = summary.errors
  local failed = errors.connect + errors.read + errors.write + errors.status
  print(summary.requests, failed, summary.duration / 1e6, latency:percentile(99) / 1e6)
end
