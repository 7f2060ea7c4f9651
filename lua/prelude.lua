-- Times are whole microseconds, and every number is an integer below 2^53, where
-- Lua's doubles are exact.
--
-- Each limit type is a branch of setUp(op, now, ttl, kind, cost, max, per, x, y,
-- stamp), which runs once for each distinct limit in a call. settle, below, does
-- a refund or a hold to the charge known by stamp.
--
-- A type whose state is a record (see records.lua) returns:
--
--   view(time, a, b) -> the record as of now, and the units it has room for; or
--     nothing, if Go must ask again. A charge adds to a.
--   settle(time, a, b) -> what becomes of that view; or nothing, to leave it
--   span, grid, pace: a record is kept for span after its time, rounded down to
--     the grid, and at least for a * pace after its time
--
-- Its reply is the view before any charge, from which Go works out each result.
-- Any other type reads and writes its key itself, and returns:
--
--   check(key, charge) -> whether it passes, and its reply: the units remaining,
--     the time until all are back, and the wait or else minus the charge's stamp
--   settle(key)

-- The TTL, in seconds, of state that matters for `life` more. The spare second
-- covers a clock that steps back just after the state has lapsed.
local function ttl(life)
  local seconds = (life < 2^52 and life or 2^52) / 1000000
  return seconds - seconds % -1 + 1
end
