-- SlidingLog: a hit log.

if kind == 'l' then
  return function(k, hits)
    local n, newest = tail(keys[k], hits)
    return checkLog(keys[k], hits, n, newest, 0)
  end, function(k)
    if tail(keys[k], 0) > 0 then
      remove(keys[k], cost, stamp)
    end
  end
end
