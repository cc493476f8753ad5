-- Which measured launches belong to each kernel of a timeline in the same run?
-- A kernel is a name with a launch shape. The closest name wins, then a shape that is known to agree. Where
-- two measured kernels fit equally well, or two of the timeline's fit one measured kernel, there is no match.
-- grain: run, name, shape
-- check: (measured_name IS NULL) = (confidence IS NULL)
WITH launched AS (
  SELECT DISTINCT run, basis, name, grid_x, grid_y, grid_z, block_x, block_y, block_z, blocks, threads, registers,
    _launch_shape(grid_x, grid_y, grid_z, block_x, block_y, block_z, blocks, threads, registers) AS shape
  FROM kernels
),
shaped AS (
  FROM launched
  QUALIFY bool_or(basis = 'timeline') OVER (PARTITION BY run) AND bool_or(basis = 'replay') OVER (PARTITION BY run)
),
spelled AS (
  SELECT *, _kernel_name_words(name) AS words, split_part(words, ' ', 1) AS function, ends_with(name, '...') AS is_cut,
    -- A cut may fall inside a word, even a namespace.
    if(is_cut, regexp_replace(words, ' \S*$', ''), words) AS whole_words
  FROM (SELECT DISTINCT run, basis, name FROM shaped)
),
named AS (
  SELECT t.run, t.name, m.name AS measured_name,
    CASE
      WHEN t.name = m.name AND NOT t.is_cut THEN 1
      WHEN (t.is_cut AND starts_with(m.words, t.whole_words))
        OR (m.is_cut AND starts_with(t.words, m.whole_words)) THEN 3
      WHEN t.function <> m.function THEN NULL
      WHEN t.words = m.words THEN 2
      WHEN NOT (contains(t.name, '<') OR contains(t.name, '('))
        OR NOT (contains(m.name, '<') OR contains(m.name, '(')) THEN 3
      -- Template arguments can be lost. A function with fewer parameters is an overload.
      WHEN NOT regexp_matches(t.name, '^[^(]*<|^void .*<')
        OR NOT list_has_all(split(t.words, ' '), split(m.words, ' ')) THEN NULL
      WHEN regexp_matches(t.words, '^' || replace(m.words, ' ', '(?: \S+)* ') || '(?: |$)') THEN 3
    END AS distance
  FROM spelled t
  JOIN spelled m ON m.run = t.run AND (starts_with(t.function, m.function) OR starts_with(m.function, t.function))
  WHERE t.basis = 'timeline' AND m.basis = 'replay' AND t.words <> '' AND m.words <> '' AND distance IS NOT NULL
  -- A measured name that the timeline has in full is not offered to its near misses, whatever their shapes.
  QUALIFY distance = min(distance) OVER (PARTITION BY t.run, m.name)
),
fitting AS (
  SELECT n.*, t.shape, m.shape AS measured_shape, t.blocks = m.blocks AND t.threads = m.threads AS sizes_agree,
    2 * distance + (sizes_agree IS NULL)::INTEGER AS doubt,
    count(*) OVER (PARTITION BY n.run, m.name, m.shape) AS claims
  FROM named n
  JOIN shaped t ON t.run = n.run AND t.name = n.name AND t.basis = 'timeline'
  JOIN shaped m ON m.run = n.run AND m.name = n.measured_name AND m.basis = 'replay'
  WHERE NOT list_contains([t.grid_x = m.grid_x, t.grid_y = m.grid_y, t.grid_z = m.grid_z, t.block_x = m.block_x,
    t.block_y = m.block_y, t.block_z = m.block_z, t.blocks = m.blocks, t.threads = m.threads,
    t.registers = m.registers], false)
  QUALIFY doubt = min(doubt) OVER (PARTITION BY n.run, t.name, t.shape)
),
chosen AS (
  SELECT run, name, shape, count(*) = 1 AND max(claims) = 1 AS is_unique, count(*) AS candidates,
    min(distance) AS distance, bool_and(sizes_agree) AS sizes_agree,
    min(measured_name) AS measured_name, min(measured_shape) AS measured_shape
  FROM fitting
  GROUP BY run, name, shape
)
SELECT
  run,
  name, -- The name in the timeline.
  shape, -- Its grid, block and registers there, as far as they are known.
  CASE
    WHEN NOT coalesce(is_unique, false) THEN NULL
    WHEN distance < 3 AND sizes_agree THEN 'high'
    WHEN distance < 3 OR sizes_agree THEN 'medium'
    ELSE 'low'
  END AS confidence, -- high if the whole name and the launch shape agree; medium if the name is partial or the shape unknown; low if both; NULL without a match.
  CASE
    WHEN is_unique
      THEN if(distance < 3, 'same name', 'partial name') || if(sizes_agree, ', same shape', ', shape unknown')
    WHEN candidates > 1 THEN 'ambiguous: ' || candidates || ' measured kernels fit'
    WHEN candidates = 1 THEN 'ambiguous: the measured kernel also fits another'
    WHEN is_named THEN 'measured only with another launch shape'
    ELSE 'not measured'
  END AS evidence, -- What the match rests on, or why there is none.
  if(is_unique, measured_name, NULL) AS measured_name, -- The name in kernel_counters.
  if(is_unique, measured_shape, NULL) AS measured_shape -- The launch shape there.
FROM (SELECT DISTINCT run, name, shape FROM shaped WHERE basis = 'timeline')
LEFT JOIN chosen USING (run, name, shape)
LEFT JOIN (SELECT DISTINCT run, name, true AS is_named FROM named) USING (run, name)
