-- How is a launch shape written as one text, with as much of it as is known?
CREATE MACRO _launch_shape(grid_x, grid_y, grid_z, block_x, block_y, block_z, blocks, threads,
  registers) AS concat_ws(', ',
  'grid ' || coalesce(grid_x || 'x' || grid_y || 'x' || grid_z, blocks::VARCHAR),
  'block ' || coalesce(block_x || 'x' || block_y || 'x' || block_z, threads::VARCHAR),
  registers || ' registers')
