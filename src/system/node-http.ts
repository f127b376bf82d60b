// An `import` of node:http reads its WebSocket getter, which on Node 22 and later loads all of undici: about 10 MB.
export const http = process.getBuiltinModule('node:http');
export const https = process.getBuiltinModule('node:https');
