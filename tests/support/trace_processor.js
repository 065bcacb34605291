// Runs the web worker of Perfetto's viewer, which is its trace processor, under Node.js.
// Usage: node trace_processor.js FOLDER < requests > replies
const fs = require("fs");
const path = require("path");
const vm = require("vm");

const read = (name) => fs.readFileSync(path.join(process.argv[2], name));

class XMLHttpRequest {
  open(method, name) {
    this.response = read(name);
  }
  send() {}
}

const worker = { XMLHttpRequest, WorkerGlobalScope: {}, location: { href: "" } };
Object.assign(worker, { self: worker, console, crypto, performance, setTimeout, TextDecoder });
worker.Uint8Array = Uint8Array;
vm.runInNewContext(read("engine_bundle.js").toString(), worker);

const port = { postMessage: (reply) => process.stdout.write(reply) };
worker.onmessage({ data: port });
setImmediate(() => port.onmessage({ data: fs.readFileSync(0) }));
