-- How is a kernel shown? As its operator, that operator's shapes, its short name and its id.
-- Where a short name is only a launcher's, the template argument that tells what it launches is added.
CREATE MACRO _kernel_label(name, short_name, op_name, input_dims) AS concat(
  concat_ws(' ', op_name[:60], nullif(regexp_replace(input_dims, '(,\[\])+\]$', ']'), '[[]]')[:70]),
  if(op_name IS NULL, '', ' in '),
  coalesce(
    nullif(regexp_extract(name, 'cutlass_\d\w+'), ''),
    coalesce(short_name, name) || if(
      regexp_matches(short_name, '(?i)^(device_|(vectorized_|unrolled_)?elementwise_|reduce_|multi_tensor_apply_)?kernel\d?$'),
      coalesce('<' || nullif(regexp_extract(
        substr(name, strpos(name, '<')), '[A-Za-z_]*(Attn|Fmha|Gemm|Functor|_cuda|_impl|Ops)[A-Za-z_0-9]*'), '') || '>', ''),
      '')
  )[:70],
  ' [' || kernel_id(name) || ']')
