-- KEYS       the distinct counters, and the ids of write-backs
-- ARGV[1]    the plan: the op, a space, and a row for each check. A test puts a time before the op,
--            as seconds and microseconds with a space after each.
-- ARGV[2..]  terms, which checks that are alike share: four numbers that describe the limit, the stamp
--            of an earlier charge, and the life of a write-back's id. Zeros after the first are left off the end.
--            If any row is a history, three things follow. The first is the span in which it is the day that
--            Go takes it to be: its start in seconds times 2^18, plus its length. Then come an empty
--            argument, and the labels from the last to the first.
--
-- A row is eleven bytes:
--
--   1     its type, as the place of its file in limits/
--   2, 3  where its terms begin in ARGV, big-endian
--   4     how many terms follow the first
--   5     its cost, or 255 if that is the argument before its terms
--   6     its key's index
--   7     how many equal calls it stands for
--   8     how many more rows its call has
--   9     its id's index in KEYS, or 0, or 255 for a check that is judged and not charged
--   10    1 if a later row has the same key
--   11    1 for a shadow, or 2 for a history that follows the only other row of its call, a record
--
-- Times are whole microseconds, and every number is an integer below 2^53, where
-- Lua's doubles are exact.

-- The little that only some runs have to remember is kept in named fields of this table.
local request, plan = ARGV, ARGV[1]
local op, clock = string.match(plan, '^%l+'), nil
if op then
  clock = redis.call('TIME')
else
  clock = {string.match(plan, '^(%d+) (%d+)')}
  plan, op = string.match(plan, '((%l+).*)')
  request.inTest = true
end
local now = clock[1] * 1000000 + clock[2]
-- If it is set, this stands in for the driver's runCalls.
local turnAway
for i = 2, #request do
  local number = request[i]
  if number == '' then
    local length = request[i - 1] % 2^18
    local passed = now / 1000000 - (request[i - 1] - length) / 2^18
    if length > 0 and (passed < 0 or passed >= length) then
      function turnAway(_, rows, _, _, _, row)
        return row < #rows and error({err = 'WEIR_WRONG_PERIOD'}) -- Go asks again, with the right day.
      end
    end
    break
  end
  request[i] = number + 0
end
