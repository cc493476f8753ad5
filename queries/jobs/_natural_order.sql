-- By what text do names sort so that run-9 comes before run-10?
CREATE MACRO _natural_order(name) AS
  regexp_replace(regexp_replace(name, '(\d+)', repeat('0', 20) || '\1', 'g'), '0*(\d{20})(\D|$)', '\1\2', 'g')
