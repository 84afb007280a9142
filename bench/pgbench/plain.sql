-- One item of six floats in, and one out.
SELECT enqueue('bench', ARRAY[:client_id, 2.5, 3, 4, 5, 6]::float4[]);
SELECT dequeue('bench');
