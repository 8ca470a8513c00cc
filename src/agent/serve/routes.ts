import Fastify, {
  type FastifyInstance,
  type FastifyReply,
  type FastifyRequest,
  type FastifyServerOptions,
} from 'fastify';
import Negotiator from 'negotiator';
import { renderDiagnosis } from '../../diagnosis/render/diagnosis.ts';
import { PAGE_POLICY, renderPage } from '../../diagnosis/render/page.ts';
import { renderJson } from '../../diagnosis/render/text.ts';
import { STATUS_HEADER } from '../../diagnosis/schema.ts';
import { isLoopback, unbracketed } from '../../kube/net/address.ts';
import { limitConnections, TIMEOUTS } from './connections.ts';
import type { Monitor } from './monitor.ts';

export interface RouteSettings {
  diagnoseFrom: 'loopback' | 'anywhere';
  defaultForm: 'text' | 'json';
}

const FORMS = {
  text: { type: 'text/plain; charset=utf-8', render: renderDiagnosis },
  json: { type: 'application/json; charset=utf-8', render: renderJson },
  html: { type: 'text/html; charset=utf-8', render: renderPage },
};

type Form = (typeof FORMS)[keyof typeof FORMS];
type DiagnoseRequest = FastifyRequest<{ Querystring: { format?: unknown } }>;

/** Istio's proxy forwards requests from outside the pod with this source address. */
const MESH_INBOUND = /^(::ffff:)?127\.0\.0\.6$/;

/** No route has a schema, so fastify's compilers are left out of the bundle. */
const WITHOUT_SCHEMAS = {
  compilersFactory: { buildValidator: () => () => () => true, buildSerializer: () => () => JSON.stringify },
} as unknown as FastifyServerOptions['schemaController'];

/** Returns the format that the caller asks for, by ?format= or Accept. The default is offered first, so that it wins a tie. */
function chosenForm(request: DiagnoseRequest, fallback: Form): Form | undefined {
  const { format } = request.query;
  if (format !== undefined) return Object.entries(FORMS).find(([name]) => name === format)?.[1];
  const offers = [fallback, ...Object.values(FORMS)];
  const preferred = new Negotiator(request.raw).mediaType(offers.map(({ type }) => type));
  return offers.find(({ type }) => type === preferred) ?? fallback;
}

/** Returns why a request is refused, unless it comes from inside the pod or through a port-forward. */
function refusalReason({ socket, hostname }: DiagnoseRequest): string | undefined {
  const caller = socket.remoteAddress ?? '';
  if (!isLoopback(caller) || MESH_INBOUND.test(caller))
    return '/diagnose answers only inside the pod. Use `kubereach diagnose` there, or kubectl port-forward';
  // A web page can read through a port-forward by pointing its own name at 127.0.0.1, but its Host shows that name.
  const host = unbracketed(hostname.toLowerCase());
  const isLocalHost = isLoopback(host) || ['', '0.0.0.0', '::'].includes(host);
  if (!isLocalHost)
    return '/diagnose answers only to a Host of localhost or a loopback address. Use one of those';
  return undefined;
}

function refuse(reply: FastifyReply, status: number, message: string): string {
  reply.code(status);
  return `${message}\n`;
}

export function createServer(monitor: Monitor, settings: RouteSettings): FastifyInstance {
  const app = Fastify({ ...TIMEOUTS, bodyLimit: 1024, schemaController: WITHOUT_SCHEMAS });
  const connections = limitConnections(app.server);

  const answerProbe = (reply: FastifyReply, isOk: boolean): string => {
    if (isOk) return 'ok\n';
    const cause = monitor.latest?.cause;
    if (!cause) return refuse(reply, 503, 'the first run of the checks has not ended yet');
    return refuse(reply, 503, `${cause.code}: ${cause.summary}`);
  };
  app.get('/livez', async () => 'ok\n');
  app.get('/healthz', async () => 'ok\n');
  app.get('/startupz', async (_, reply) => answerProbe(reply, monitor.started));
  app.get('/readyz', async (_, reply) => answerProbe(reply, monitor.ready));
  app.get('/metrics', (_, reply) => {
    reply.type(monitor.metrics.registry.contentType);
    return monitor.metrics.registry.metrics();
  });

  app.get('/diagnose', async (request: DiagnoseRequest, reply) => {
    const refusal = settings.diagnoseFrom === 'loopback' && refusalReason(request);
    if (refusal) return refuse(reply, 403, `${refusal}, or start with --diagnose-from anywhere.`);
    const form = chosenForm(request, FORMS[settings.defaultForm]);
    if (!form) return refuse(reply, 400, `format must be one of ${Object.keys(FORMS).join(', ')}`);
    const diagnosis = await connections.protectDuring(request.socket, () => monitor.diagnose());
    if (!diagnosis)
      return refuse(reply, 503, 'Too many callers are waiting for /diagnose. Try again shortly.');
    reply.type(form.type).headers({
      'cache-control': 'no-store',
      'content-security-policy': PAGE_POLICY,
      'x-content-type-options': 'nosniff',
      vary: 'accept',
      [STATUS_HEADER]: diagnosis.status,
    });
    return form.render(diagnosis);
  });

  app.setNotFoundHandler(async (_, reply) =>
    refuse(reply, 404, 'The routes are /livez, /healthz, /startupz, /readyz, /metrics and /diagnose.'),
  );
  return app;
}
