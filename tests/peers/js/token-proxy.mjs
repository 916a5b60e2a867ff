// The conformance suite cannot send a token. This adds one, and leaves the rest of each request,
// Host and Origin included, as it came.
import http from "node:http";

const { hostname, port } = new URL(process.env.TOOLGATE_URL);

const proxy = http.createServer((request, response) => {
  const headers = { ...request.headers, authorization: `Bearer ${process.env.USER_TOKEN}` };
  const onward = http.request({
    hostname,
    port,
    path: request.url,
    method: request.method,
    headers,
  });
  onward.on("response", (answer) => {
    response.writeHead(answer.statusCode, answer.headers).flushHeaders();
    answer.pipe(response);
  });
  onward.on("error", () => response.destroy());
  response.on("close", () => onward.destroy());
  request.pipe(onward);
});

proxy.listen(0, "127.0.0.1", () => {
  console.error(`listening on http://127.0.0.1:${proxy.address().port}`);
});
