-- Which words of a kernel's name are the same in every tool's spelling?
-- The function, its template arguments, and its parameters if it is no template. Namespaces, casts, const
-- and the spelling of literals and lambdas differ between tools, and are left out or made alike.
CREATE MACRO _kernel_name_words(name) AS list_reduce(
  [
    [name, ''],
    ['\(anonymous namespace\)::|<?unnamed>::|^void |\.\.\.$', ''],
    ['\(instance (\d+)\)', '#\1'],
    -- A template's parameters are spelled out by some tools, and are T1, T2 in others. Other functions
    -- keep theirs, which tell overloads apart.
    ['^([^<(]*)\((.*\bT\d+\b.*)\)$', '\1'],
    ['^([^<(]*)\((.*?)\)?$', '\1 \2'],
    -- Brackets go from the innermost outwards, and last the one that a cut left open.
    ['\([^()]*\)', '~'], ['\([^()]*\)', '~'], ['\([^()]*\)', '~'], ['\([^()]*\)', '~'], ['\(.*', ''],
    ['\w+::|\bconst\b', ' '],
    ['\btrue\b', '1'], ['\bfalse\b', '0'], ['\b(\d+)[uUlL]+\b', '\1'],
    ['\bunsigned ', 'unsigned_'], ['\blong long\b', 'long_long'],
    ['[^\pL\pN_-]+', ' '], ['^ | $', '']
  ],
  lambda so_far, rule: [regexp_replace(so_far[1], rule[1], rule[2], 'g'), '']
)[1]
