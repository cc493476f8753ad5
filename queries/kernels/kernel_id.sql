-- What is a kernel's short id? It follows from the name alone, and `tracewh whatif --kernel` takes it.
CREATE MACRO kernel_id(name) AS 'k' || md5(name)[:6]
