-- One item through the programs of through.tq.
SELECT enqueue('samples', ARRAY[:client_id, 2.5, 3, 4, 5, 6]::float4[]);
SELECT dequeue('results');
