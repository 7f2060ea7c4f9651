-- A history is no limit, and has no arithmetic. Its rows go to pages.lua.

view = nil
