// Loaded ahead of supergateway, which has no auth and no option for the address it listens on.
const { Server } = require("node:net");

const listen = Server.prototype.listen;
Server.prototype.listen = function (port, callback) {
  return listen.call(this, port, "127.0.0.1", callback);
};
