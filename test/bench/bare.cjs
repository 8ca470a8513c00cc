// The least that Node can do: one authenticated request, once or every second.
const { readFileSync } = require('node:fs');
const { get } = require('node:https');

const {
  KUBERNETES_SERVICE_HOST: host,
  KUBERNETES_SERVICE_PORT: port,
  KUBEREACH_SERVICE_ACCOUNT_DIR: mount,
} = process.env;

function ask() {
  const headers = { authorization: `Bearer ${readFileSync(`${mount}/token`, 'utf8')}` };
  get(
    { host, port, path: '/api', headers, ca: readFileSync(`${mount}/ca.crt`), agent: false },
    (response) => {
      if (response.statusCode !== 200) process.exit(1);
      response.resume();
    },
  );
}

ask();
if (process.argv[2] === 'repeat') setInterval(ask, 1000);
