-- The item is settled at the COMMIT.
SELECT enqueue('bench', ARRAY[:client_id, 2.5, 3, 4, 5, 6]::float4[]);
BEGIN;
SELECT dequeue('bench');
COMMIT;
