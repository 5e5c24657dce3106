words: [operation, callee, added, times, usual_times, traces]

# Traces say where a request goes wrong, and not why. So each of these is a symptom, which any
# fault that is found in that service explains.
signs:
  - failure_mode: failing operation
    says: "The errors begin in {it}, in “{operation}”, in {traces}[: “{error}”]"
    reported_as: fails
    harm: symptom

  - failure_mode: failing operation
    says: "The errors begin in the call “{operation}” from {caller}[ to {callee}][ at {address}], in {traces}[: “{error}”]"
    reported_as: call fails
    harm: symptom

  - failure_mode: slow operation
    says: "{it} adds {added} to each slow request, in “{operation}”, in {traces}"
    reported_as: slow
    harm: symptom

  - failure_mode: slow operation
    says: "The call “{operation}” from {caller}[ to {callee}][ at {address}] adds {added} to each slow request, in {traces}"
    reported_as: slow call
    harm: symptom

  - failure_mode: delay between services
    says: "Each slow request loses {added} between {caller} and {it}, outside the work of either, in {traces}"
    advice: Look at the network and any proxy between them, at the caller's pool of connections, and at the server's queue.
    reported_as: delayed
    harm: symptom

  - failure_mode: repeated calls
    says: "{it} now has “{operation}” done {times} times for each request, against {usual_times} before, which adds {added}, in {traces}"
    advice: Look for a new loop or for retries, and at what its last release changed.
    reported_as: repeated
    harm: symptom
