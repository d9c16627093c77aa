// Uploads a file with tus-js-client, giving up after two pieces and resuming as a new client.
const fs = require("node:fs");
const tus = require("tus-js-client");

const content = fs.readFileSync(process.argv[2]);
const options = {
  ...JSON.parse(process.argv[3]),
  onError(error) {
    throw error;
  },
  onSuccess: () => console.log("done"),
};

let pieces = 0;
const first = new tus.Upload(content, {
  ...options,
  async onChunkComplete() {
    if (++pieces !== 2) return;
    await first.abort();
    console.log("resumed");
    new tus.Upload(content, { ...options, endpoint: null, uploadUrl: first.url }).start();
  },
});
first.start();
