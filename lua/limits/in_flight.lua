-- InFlight: a sorted set. Each holder is "<stamp>:<cost>", scored by the
-- end of its lease. The member "held" is scored minus the sum of their costs.

--include collections.lua  collections

local format = string.format

-- Any call may sweep a FEW lapsed holders. More are swept a STEP at a time, and each
-- such holder costs the budget about as much as WORK entries of a list.
local FEW, STEP, WORK = 16, 2000, 10
-- Nobody knows when a holder will finish, so a denial's wait is only this hint.
local HINT = 1000000

local function termsOf(stamp, max, lease)
  return {stamp = stamp, max = max, lease = lease}
end

local function holderOf(terms)
  return format('%d:%d', terms.stamp, terms.cost)
end

local function setHeld(key, held)
  call('ZADD', key, format('%d', -held), 'held')
end

local function lapsedHolders(key, most)
  return call('ZRANGE', key, '(0', format('%d', now), 'BYSCORE', 'LIMIT', '0', format('%d', most))
end

-- Removes the holders whose lease has ended, and returns the units still held. A peek
-- leaves them, unless they are too many to count in one step.
local function sweep(key, held)
  local lapsed = lapsedHolders(key, FEW)
  if #lapsed == FEW then
    collections.checkBudget()
    lapsed = lapsedHolders(key, STEP)
    collections.spend(#lapsed * WORK)
  end
  for _, holder in ipairs(lapsed) do
    held = held - tonumber(string.match(holder, ':(%d+)$') or '0')
  end
  held = math.max(held, 0)
  if #lapsed == STEP then
    setHeld(key, held)
    call('ZREM', key, unpack(lapsed))
    collections.checkBudget() -- A full step spends it all, so the call comes back for more.
  elseif #lapsed > 0 and op ~= 'peek' then
    setHeld(key, held)
    call('ZREMRANGEBYSCORE', key, '(0', format('%d', now))
  end
  return held
end

local function lastLeaseEnds(key)
  return math.min(tonumber(call('ZRANGE', key, '-1', '-1', 'WITHSCORES')[2]), now + 2^46)
end

-- Returns the units held, when the last lease ends, and whether the key is of another type.
local function open(key)
  local total, foreign = collections.open('ZSCORE', key, 'held')
  if not total then
    return 0, now, foreign
  end
  local held = sweep(key, 0 - tonumber(total))
  return held, math.max(lastLeaseEnds(key), now), false
end

local function report(count, terms, held, ends, stamp)
  local hint = math.min(terms.lease, HINT)
  return count, held, ends - now, held > 0 and hint or 0, held + terms.cost > terms.max and hint or 0, stamp
end

-- Starts or renews the holder's lease, and returns when the set's last one ends.
local function lease(terms, key, lastEnds)
  local ends = now + terms.lease
  call('ZADD', key, 'GT', format('%d', ends), holderOf(terms))
  collections.keepUntil(key, math.max(ends, lastEnds))
  return math.max(ends, lastEnds)
end

local function holds(terms, key)
  return tonumber(collections.open('ZSCORE', key, holderOf(terms)) or '0') > now
end

local function take(terms, key, charge)
  local held, ends, foreign = open(key)
  local fits = held + terms.cost <= terms.max
  if not (fits and charge) then
    return report(fits and 1 or 0, terms, held, ends, 0)
  elseif foreign then
    call('DEL', key)
  end
  setHeld(key, held + terms.cost)
  return report(1, terms, held + terms.cost, lease(terms, key, ends), terms.stamp)
end

local change
if op == 'refund' then
  function change(terms, key)
    local held, ends = open(key)
    if not holds(terms, key) then
      return report(0, terms, held, ends, 0)
    elseif held <= terms.cost then
      call('DEL', key)
      return report(terms.cost, terms, 0, now, 0)
    end
    call('ZREM', key, holderOf(terms))
    setHeld(key, held - terms.cost)
    return report(terms.cost, terms, held - terms.cost, lastLeaseEnds(key), 0)
  end
elseif op == 'renew' then
  -- A renewal does not sweep, so nothing delays it, and it reports nothing.
  function change(terms, key)
    if holds(terms, key) then
      lease(terms, key, lastLeaseEnds(key))
    end
    return 1, 0, 0, 0, 0, 0
  end
end

check = collections.type(termsOf, take, change)
