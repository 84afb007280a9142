-- Sixteen items in and out for each round trip. It needs -M extended or -M prepared.
\startpipeline
SELECT enqueue('bench', ARRAY[:client_id, 2.5, 3, 4, 5, 6]::float4[]);
SELECT dequeue('bench');
SELECT enqueue('bench', ARRAY[:client_id, 2.5, 3, 4, 5, 6]::float4[]);
SELECT dequeue('bench');
SELECT enqueue('bench', ARRAY[:client_id, 2.5, 3, 4, 5, 6]::float4[]);
SELECT dequeue('bench');
SELECT enqueue('bench', ARRAY[:client_id, 2.5, 3, 4, 5, 6]::float4[]);
SELECT dequeue('bench');
SELECT enqueue('bench', ARRAY[:client_id, 2.5, 3, 4, 5, 6]::float4[]);
SELECT dequeue('bench');
SELECT enqueue('bench', ARRAY[:client_id, 2.5, 3, 4, 5, 6]::float4[]);
SELECT dequeue('bench');
SELECT enqueue('bench', ARRAY[:client_id, 2.5, 3, 4, 5, 6]::float4[]);
SELECT dequeue('bench');
SELECT enqueue('bench', ARRAY[:client_id, 2.5, 3, 4, 5, 6]::float4[]);
SELECT dequeue('bench');
SELECT enqueue('bench', ARRAY[:client_id, 2.5, 3, 4, 5, 6]::float4[]);
SELECT dequeue('bench');
SELECT enqueue('bench', ARRAY[:client_id, 2.5, 3, 4, 5, 6]::float4[]);
SELECT dequeue('bench');
SELECT enqueue('bench', ARRAY[:client_id, 2.5, 3, 4, 5, 6]::float4[]);
SELECT dequeue('bench');
SELECT enqueue('bench', ARRAY[:client_id, 2.5, 3, 4, 5, 6]::float4[]);
SELECT dequeue('bench');
SELECT enqueue('bench', ARRAY[:client_id, 2.5, 3, 4, 5, 6]::float4[]);
SELECT dequeue('bench');
SELECT enqueue('bench', ARRAY[:client_id, 2.5, 3, 4, 5, 6]::float4[]);
SELECT dequeue('bench');
SELECT enqueue('bench', ARRAY[:client_id, 2.5, 3, 4, 5, 6]::float4[]);
SELECT dequeue('bench');
SELECT enqueue('bench', ARRAY[:client_id, 2.5, 3, 4, 5, 6]::float4[]);
SELECT dequeue('bench');
\endpipeline
