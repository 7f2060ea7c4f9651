-- Runs many independent calls, in order, at one instant. A call is one or more checks,
-- and is atomic. The phases are parse (request.lua and parseTerms), load (records.lua reads
-- all its keys as it is included), judge, commit and reply.
--
-- limitType(name) runs that file in limits/, which returns one function:
--
--   check(terms, key, hits, act)
--
-- key is an index in KEYS. Unless act is true it changes no count, and says how many of
-- some equal hits fit. If it is, it also does the op. It returns that count, and then
-- the counter: a record as it was found (records.lua), or else five numbers as they
-- are now (collections.lua).
--
-- The reply is Redis's time, and then those values for each check. A call that did
-- not finish has just -1 and the error's text.

local function parseTerms()
  local allTerms, lastType, check, idsUsed = {}, nil, nil, 0
  for i = 4, #ARGV do
    local terms = cjson.decode(ARGV[i])
    if terms.type ~= lastType then
      lastType, check = terms.type, limitType(terms.type)
    end
    terms.check = check
    if terms.once then
--include once.lua  once
      terms.check = once(check)
    end
    allTerms[i - 3] = terms
  end
  return allTerms
end

-- A row of the plan is four bytes: the indexes of its terms and its key, how many equal
-- calls it stands for, and how many more rows its call has. A row is known by its offset in the plan.

-- Redis has no rollback, so every check of a call is judged before any is charged.
local function judge(allTerms, plan, first, last)
  local allowed = true
  for row = first, last, 4 do
    local termsIndex, key = string.byte(plan, row, row + 1)
    local terms = allTerms[termsIndex]
    if terms.check(terms, key, 1, false) == 0 and not terms.shadow then
      allowed = false
    end
  end
  return allowed
end

-- Adds a check's answer to a reply of length n, and returns the new length.
local function answer(reply, n, count, recordOrUsed, reset, refill, wait, stamp)
  reply[n + 1] = count
  reply[n + 2] = recordOrUsed
  if not reset then
    return n + 2
  end
  reply[n + 3] = reset
  reply[n + 4] = refill
  reply[n + 5] = wait
  reply[n + 6] = stamp
  return n + 6
end

-- Runs the calls from progress.row on. progress.replied is the length of the reply
-- before the call in hand.
local function runCalls(allTerms, plan, reply, progress)
  local byte, first, n = string.byte, progress.row, progress.replied
  while first < #plan do
    local termsIndex, key, hits, more = byte(plan, first, first + 3)
    local last = first + 4 * more
    progress.row, progress.replied = last + 4, n
    local allowed = more == 0 or judge(allTerms, plan, first, last)
    -- Commit, and reply.
    local act = op == 'allow' and allowed or op ~= 'allow' and op ~= 'peek'
    for row = first, last, 4 do
      if row > first then
        termsIndex, key = byte(plan, row, row + 1)
      end
      local terms = allTerms[termsIndex]
      n = answer(reply, n, terms.check(terms, key, hits, act))
    end
    first = last + 4
  end
end

local allTerms, reply, progress = parseTerms(), {now}, {row = 1, replied = 1}
repeat
  -- An error ends only the call in hand, and the next round goes on after it.
  local finished, problem = pcall(runCalls, allTerms, ARGV[3], reply, progress)
  if not finished then
    progress.replied = answer(reply, progress.replied, -1, type(problem) == 'table' and problem.err or tostring(problem))
  end
until finished
return reply
