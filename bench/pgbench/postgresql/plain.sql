-- One item of six floats in, and one out.
INSERT INTO bench (item) VALUES (ARRAY[:client_id, 2.5, 3, 4, 5, 6]::float4[]);
DELETE FROM bench WHERE id = (SELECT id FROM bench ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED) RETURNING item;
