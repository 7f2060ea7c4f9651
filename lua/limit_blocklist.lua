-- Blocklist. Record: when the block ends.

function kinds.x(_, _, _, span)
  local function check(k)
    local left = math.max(load(k) - now, 0)
    return 0, left, left
  end

  return check, nil, function(k)
    save(k, now + span, 0, 0, span)
  end
end

