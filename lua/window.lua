-- What FixedWindow and Quota share. A charge's stamp is the end of its window.

local refundWindow = op == 'refund' and function(ends, used)
  if ends == stamp and used > 0 then
    return ends, math.max(used - cost, 0), 0
  end
end
