INSERT INTO audit_holds VALUES ('019b76da-a800-7000-8000-000000000001', 'c', NULL, 'waiting', '2999-01-01T00:00:00.000Z', 'f',
'[{"shown":{"tool":"get_issue","arguments":{"index":2},"text":"Fix the door","is_cut":false}},"{\"index\":2}"]',
'{"version":4,"issuer":"api-key","subject":"sam","tenant":null,"attributes":{},"tool":"delete_issue","description":"Delete an issue.","recorded":[],"rule":"grant 3","approvers":["approve"],"created":{"secs_since_epoch":1798761600,"nanos_since_epoch":0},"decision":null,"defaults":{},"met":[],"is_void":false}');
