-- What is a kernel's name without the numbers and hashes that a compiler makes up for it?
CREATE MACRO _name_stem(name) AS regexp_replace(
  regexp_replace(name, '(?i)[_.][0-9a-f]{8,}(_|\b)|_(\d+[dec]{1,2}){2,}\d*$', '', 'g'), '([_.]\d+)+($|\()', '\2')
