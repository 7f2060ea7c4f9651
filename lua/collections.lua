-- What the types that are kept in lists and sorted sets share.
--
-- Their answer is six numbers: 1 if the cost fits or else 0, the units used, the times until all and
-- until some of them are back, the wait if the cost does not fit, and the stamp of a
-- charge. In a refund or a restore, the first is the units that it moved.
--
-- While a Cluster moves a slot, a script may not touch a key that has just vanished.
-- So a command that may empty a key is the last one of its call to name it. Go sends a later
-- call that fails on it again, alone.

--include ttl.lua  ttl

local collections = {}

-- The first read of a key: its reply, and whether the key holds some other type. Such
-- a key counts as empty, so that it fails no decision.
function collections.open(...)
  local reply = redis.pcall(...)
  if type(reply) ~= 'table' then
    return reply, false
  elseif not string.find(reply.err, 'WRONGTYPE', 1, true) then
    error(reply)
  end
  return false, true
end

-- The calls of a run mostly ask for the same time.
local lastTime, lastTTL
function collections.keepUntil(key, time)
  if time ~= lastTime then
    lastTime, lastTTL = time, ttl(time)
  end
  redis.call('EXPIRE', key, lastTTL)
end

-- A run's budget bounds the work that Go cannot know of beforehand. Its unit is one entry of
-- a list that a command walks past.
function collections.spend(work)
  request.spent = (request.spent or 0) + work
end

-- Turns the call away if the budget is spent, so it must come before the call changes any
-- count. Go sends the call again, behind the cheap ones.
function collections.checkBudget()
  if (request.spent or 0) >= 10000 then
    error({err = 'WEIR_OUT_OF_BUDGET'})
  end
end

-- Makes a limit type's check, which changes no count unless act is true, from three functions:
--
--   termsOf(stamp, ...)        names the limit's numbers in a table
--   take(terms, key, charge)   judges the cost, and charges it if it fits and charge is true
--   change(terms, key)         does any op but allow, peek and reset
--
-- If the terms have a companion, that keeps a second key, and adds to the answer, as lock_levels.lua does.
function collections.type(termsOf, take, change)
  local terms, termsAt -- The calls of a run mostly share theirs.
  return function(key, act, cost, at, stamp, n1, n2, n3, n4, index)
    if at ~= termsAt then
      terms, termsAt = termsOf(stamp or 0, n1, n2, n3, n4), at
    end
    terms.cost = cost
    local companion, count, used, reset, refill, wait, charged = terms.companion
    if companion then
      companion.open(terms, KEYS[index + 1])
    end
    if not act or op == 'allow' then
      count, used, reset, refill, wait, charged = take(terms, key, act)
    elseif op ~= 'reset' then
      count, used, reset, refill, wait, charged = change(terms, key)
    else
      count, used, reset, refill, wait = take(terms, key, false)
      count, charged = 1, 0
      redis.call('DEL', key)
    end
    return count, used, reset, refill, wait, charged, companion and companion.close(terms, act)
  end
end
