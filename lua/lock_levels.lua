-- What a Lockout whose locks grow remembers of them. It is a key of its own, which follows the log's in
-- KEYS, so that the log stays as earlier releases know it. Its value is three numbers: how many locks count,
-- the end of the last, and the end of the one before. Go's twin is in limit_lockout.go.

levels = {}

local function memory(terms)
  return math.max(terms.grows, 86400000000)
end

local function save(terms, count, ends, before)
  terms.level = {count, ends, before}
  call('SETEX', terms.levelKey, ttl(ends + memory(terms)), string.format('%d %d %d', count, ends, before))
end

-- Reads the level before a check. A value that is not one counts as empty.
function levels.open(terms, key)
  local count, ends, before = string.match(call('MGET', key)[1] or '', '^(%d+) (%d+) (%d+)$')
  count, ends, before = tonumber(count or '') or 0, tonumber(ends or '') or 0, tonumber(before or '') or 0
  local counts = now < ends + memory(terms) and count < 2^40 and ends < 2^53 and before < 2^53
  terms.levelKey, terms.level = key, counts and {count, ends, before} or {0, 0, 0}
end

-- The length of the next lock, or with a step of -1 of the last.
function levels.length(terms, step)
  return math.min(terms.lockFor * 2^math.min(math.max(terms.level[1] + step, 0), 64), terms.grows)
end

function levels.add(terms, ends)
  save(terms, terms.level[1] + 1, ends, terms.level[2])
end

-- These two leave alone a lock that an earlier release made, which is not counted here.
function levels.move(terms, from, to)
  if terms.level[2] == from then
    save(terms, terms.level[1], to, terms.level[3])
  end
end

function levels.lift(terms, ends)
  if terms.level[2] == ends and terms.level[1] > 0 then
    save(terms, terms.level[1] - 1, terms.level[3], 0)
  end
end

-- Ends a check, and returns what follows its answer: how many locks count, and the end of the last.
function levels.close(terms, act)
  if act and op == 'reset' then
    call('DEL', terms.levelKey)
  end
  return string.format(' %d %d', terms.level[1], terms.level[2])
end
