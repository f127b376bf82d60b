import { GoogleAuth } from 'google-auth-library';
import type { Loaded } from './reloading.js';

/** A metadata server hands out a token until five minutes before its end. */
const LIFETIME = 4 * 60_000;

export async function signInToGoogle(): Promise<Loaded> {
  // With a project given, the library does not go looking for one. A token needs none.
  const auth = new GoogleAuth({ scopes: 'https://www.googleapis.com/auth/cloud-platform', projectId: '-' });
  const password = await auth.getAccessToken();
  if (!password) throw new Error('the reply holds no token');
  return { credentials: [{ username: 'oauth2accesstoken', password }], lifetime: LIFETIME };
}
