-- One kind of thing that was repaired, skipped or missing in a trace.
-- grain: trace_id, code
-- storage: gathered
CREATE TABLE diagnostics (
  run VARCHAR, -- The run that the trace belongs to.
  trace_id VARCHAR, -- The trace, identified by its content.
  severity VARCHAR, -- info; warning if figures may mislead; repair if the input was repaired; loss if data was dropped.
  code VARCHAR, -- A stable name for the kind of thing.
  count BIGINT, -- How often it happened.
  message VARCHAR -- What happened, and what to do about it.
);
