// Loaded into each app of a fault run, so that its connections come from an address by which it can be cut off.
import { Socket } from 'node:net';

const { connect } = Socket.prototype;

Socket.prototype.connect = function (this: Socket, ...args: any[]) {
  // `net.connect` passes its arguments on as one array.
  const [options] = args.flat();
  if (options?.port) options.localAddress = process.env.SOURCE_ADDRESS;
  return Reflect.apply(connect, this, args);
};
