// Loaded before gemini-cli: shifts its clock, blocks its network access, and kills it when its parent exits.
import dns from 'node:dns';
import { syncBuiltinESMExports } from 'node:module';
import net from 'node:net';

const { CAPTURE_CLOCK, CAPTURE_PORT } = process.env;

// A resume depends on the UTC minute, and every session contains the current date.
const RealDate = Date;
const offset = Number(CAPTURE_CLOCK) - RealDate.now();
const now = () => RealDate.now() + offset;
globalThis.Date = new Proxy(RealDate, {
  construct: (target, args, newTarget) => Reflect.construct(target, args.length ? args : [now()], newTarget),
  get: (target, name) => (name === 'now' ? now : target[name]),
});

const createBlockedError = () => new Error('A capture may reach only its mock model.');

// Every TCP and TLS client of Node connects through this method, before it resolves a host name.
const connect = net.Socket.prototype.connect;
net.Socket.prototype.connect = function (...args) {
  const [first, second] = args.flat();
  const { host, port } = typeof first === 'object' ? first : { host: second, port: first };
  if (host === '127.0.0.1' && String(port) === CAPTURE_PORT) return connect.apply(this, args);
  this.connecting = true;
  process.nextTick(() => this.destroy(createBlockedError()));
  return this;
};

// The web tools resolve a host name before they call the model.
dns.lookup = (...args) => process.nextTick(args.at(-1), createBlockedError());
dns.promises.lookup = () => Promise.reject(createBlockedError());
syncBuiltinESMExports();

const parentPid = process.ppid;
setInterval(() => process.ppid === parentPid || process.kill(process.pid, 'SIGKILL'), 500).unref();
