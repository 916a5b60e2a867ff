// For `node --import`. server-everything and the conformance suite listen on every interface and
// have no setting for it; this keeps them on loopback, and says which port they took.
import net from "node:net";

// `listen` with a host would bind a tick later, and the suite reads its port at once. This is the
// step that binds, which Node keeps under this name for those who wrap it.
const bind = net.Server.prototype._listen2;
if (typeof bind !== "function") {
  throw new Error("this version of Node cannot be kept on loopback");
}

net.Server.prototype._listen2 = function (_address, port, _family, ...rest) {
  bind.call(this, "127.0.0.1", port, 4, ...rest);
  const bound = this.address();
  if (bound) {
    console.error(`listening on http://${bound.address}:${bound.port}`);
  }
};
