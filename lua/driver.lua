-- Runs many independent calls, in order, at one instant. A call is one or more checks,
-- and is atomic. request.lua describes the arguments.
--
-- Redis makes every function, captured variable and table anew in each run, and for a lone call
-- that is much of the cost. So a run reaches only the files of its own types, and in them only
-- its own op, and the steps of a check are pasted into one loop. That saves a quarter.
--
-- The reply is one string, whose parts have a space between them: Redis's seconds and microseconds,
-- and an answer for each row. records.lua, pages.lua and collections.lua describe theirs. From the row at which
-- a call fails, each of its answers is -1, the length of the error's text and that text.

--include request.lua  request, plan, op, now, clock, turnAway

-- The value of each key, once records.lua or pages.lua has read them.
local stored

-- Runs the calls from a row on. A row is known by its place in the plan.
local function runCalls(request, plan, op, now, reply, row)
  -- Whatever was written after this shows that the clock has stepped back. Its times are
  -- brought forward to now, and its count is kept. A smaller step is simply waited out.
  local latest = now + 1000000
  local byte, call, keys, nextCall, replied = string.byte, redis.call, KEYS, row, #reply
  -- A file in limits/ sets the first three for records.lua, or else check, as in collections.lua.
  local view, keepUntil, change, check, checks, lastType
  local lastAt, n1, n2, n3, n4, stamp, idLife
  local first, judging, allowed

  while row < #plan do
    local limitType, high, low, last, cost, key, hits, more, id, usedAgain = byte(plan, row, row + 9)
    if row == nextCall then
      -- Redis has no rollback, so every check of a call is judged before any is charged. A lone check
      -- need not be for the sake of its history, which saves a tenth.
      first, nextCall, allowed = row, row + 11 * more + 11, op ~= 'peek'
      judging = more > 0 and byte(plan, row + 21) ~= 2
    end
    local at = high * 256 + low
    if cost == 255 then
      cost = request[at - 1]
    end
    if at ~= lastAt then
      lastAt, n1, n2, n3, n4, stamp, idLife = at, unpack(request, at, at + last)
      if limitType ~= lastType then
        lastType, check = limitType, checks and checks[limitType]
        if not check then
--include limits/*.lua
          if check then
            checks = checks or {}
            checks[limitType] = check
          end
        end
      end
    end

    local act = allowed and not judging
    local earlier, count, found, reset, refill, wait, charged, suffix
    if id > 0 then
      if id == 255 then
        act, id = false, 0
      else
--include once_before.lua  earlier
      end
    end
    if check then
      count, found, reset, refill, wait, charged, suffix = check(keys[key], act, cost, at, stamp, n1, n2, n3, n4, key)
    elseif view then
--include records.lua  count, found
    else
--include pages.lua  count, found
    end
    if id > 0 then
--include once_after.lua
    end

    if judging then
      if count == 0 and op == 'allow' and byte(plan, row + 10) == 0 then
        allowed = false
      end
      if more > 0 then
        row = row + 11
      else -- All are judged, so go back and do them.
        row, judging = first, false
      end
    else
      if reset then
        found = string.format('%d %d %d %d %d %d', count, found, reset, refill, wait, charged)
        found = suffix and found .. suffix or found
      elseif count ~= hits then
        found = count .. ' ' .. found
        allowed = allowed and (op ~= 'allow' or byte(plan, row + 10) > 0)
      end
      row, replied = row + 11, replied + 1
      reply[replied] = found
    end
  end
end

local reply, row = clock, #op + 2
while true do
  local finished, problem = pcall(turnAway or runCalls, request, plan, op, now, reply, row)
  if finished then
    return table.concat(reply, ' ')
  end
  -- An error ends only the call in hand, and the next round goes on after it.
  local text = type(problem) == 'table' and problem.err or tostring(problem)
  row = #op + 2 + 11 * (#reply - 2) -- Each row before it has an answer, after the time's two parts.
  local more = string.byte(plan, row + 7)
  for _ = 0, more do
    row, reply[#reply + 1] = row + 11, '-1 ' .. #text .. ' ' .. text
  end
  if request.newID then -- Its write-back was not counted after all.
    redis.pcall('DEL', request.newID)
    request.newID = nil
  end
end
