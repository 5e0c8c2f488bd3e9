// A real OpenID provider on loopback, at which any address can sign in.
// Usage: node provider.js PORT REDIRECT_URI
import { text } from "node:stream/consumers";
import Provider from "oidc-provider";

const [port, redirect] = process.argv.slice(2);
const provider = new Provider(`http://127.0.0.1:${port}`, {
  clients: [{ client_id: "thoughtline", client_secret: "a+b c", redirect_uris: [redirect] }],
  claims: { email: ["email", "email_verified"], profile: ["groups"] },
  pkce: { required: () => true },
  // The built-in pages load fonts from another host.
  features: { devInteractions: { enabled: false } },
  findAccount: (_, email) => ({
    accountId: email,
    claims: () => ({ sub: email, email, email_verified: !email.startsWith("unverified") }),
  }),
});

// After a request for /fail/PATH, the next one for /PATH gets a 503.
const failing = new Set();

provider.use(async (context, next) => {
  if (context.path.startsWith("/fail/")) {
    failing.add(context.path.slice("/fail".length));
    context.status = 204;
    return;
  }
  if (failing.delete(context.path)) {
    context.status = 503;
    return;
  }
  if (!context.path.startsWith("/interaction/")) return next();
  if (context.method === "GET") {
    context.body = '<!doctype html><form method="post"><label>Address <input name="email"></label>';
    return;
  }
  const accountId = new URLSearchParams(await text(context.req)).get("email");
  const grant = new provider.Grant({ accountId, clientId: "thoughtline" });
  grant.addOIDCScope("openid email profile");
  const result = accountId
    ? { login: { accountId }, consent: { grantId: await grant.save() } }
    : { error: "access_denied", error_description: "No address was given" };
  context.status = 303;
  context.redirect(await provider.interactionResult(context.req, context.res, result));
});
provider.listen(Number(port), "127.0.0.1");
