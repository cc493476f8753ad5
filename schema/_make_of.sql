-- Which traces were made alike? These long texts are the same for thousands, so a number can stand for them.
CREATE MACRO _make_of(tables, summaries, run_summaries, versions, options) AS
  hash(tables, summaries, run_summaries, versions, options)
