-- What identifies a member of a job? Its rank; where that is not recorded, its GPU, process and trace.
CREATE MACRO _rank_key(rank, trace_id, pid, device) AS
  coalesce('rank ' || rank, concat_ws(' ', 'GPU ' || device, 'of process ' || pid, 'in ' || trace_id))
