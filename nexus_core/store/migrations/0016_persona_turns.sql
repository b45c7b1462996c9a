-- A turn is taken by an agent of the pool or by a persona, which is no record and is known by its name.
DROP INDEX turns_agent;
ALTER TABLE turns RENAME COLUMN agent_id TO former_agent_id;
ALTER TABLE turns ADD COLUMN agent_id INTEGER;
UPDATE turns SET agent_id = former_agent_id;
ALTER TABLE turns DROP COLUMN former_agent_id;
ALTER TABLE turns ADD COLUMN persona TEXT NOT NULL DEFAULT '';
CREATE INDEX turns_agent ON turns (agent_id, status);
CREATE INDEX turns_persona ON turns (persona) WHERE persona != '';
