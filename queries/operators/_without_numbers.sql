-- What is a range's name without the sequence numbers and shapes that PyTorch's NVTX ranges carry?
CREATE MACRO _without_numbers(name) AS regexp_replace(name, _range_suffix(), '')
