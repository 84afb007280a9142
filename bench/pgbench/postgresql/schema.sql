-- The usual queue in a table, with nothing logged.
CREATE UNLOGGED TABLE bench (id bigserial PRIMARY KEY, item float4[] NOT NULL);
