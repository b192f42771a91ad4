import { type APIRequestContext, expect } from '@playwright/test';
import { inCluster, patch, unique, world } from './world';

interface View {
  etag?: string;
  spec?: object;
  tenant?: { phase: string; deletion?: string };
  request?: { outcome: string };
}

/** Arranges a test's own tenants through the API, and deletes them afterwards. */
export class Tenants {
  private readonly names: string[] = [];

  constructor(private readonly api: APIRequestContext) {}

  /** A name for a tenant that the test itself creates. */
  name(word: string) {
    const name = unique(word);
    this.names.push(name);
    return name;
  }

  async create(word: string, spec: object = {}) {
    const name = this.name(word);
    await expect(await this.send('POST', '', { name, spec })).toBeOK();
    await this.settled(name);
    return name;
  }

  /** Waits until the tenant is ready, and its latest request is done. */
  settled(name: string) {
    return this.until(
      name,
      (it) => it.tenant?.phase === 'Ready' && it.request?.outcome === 'Succeeded',
    );
  }

  async edit(name: string, changes: object) {
    const spec = { ...(await this.view(name)).spec, ...changes };
    await expect(await this.write(name, 'PUT', '', { spec })).toBeOK();
    await this.settled(name);
  }

  /** Deletes a tenant whose profile has a long grace period. */
  async delete(name: string) {
    await expect(await this.write(name, 'DELETE', `?confirm=${name}`)).toBeOK();
    await this.until(name, (it) => it.tenant?.deletion === 'Waiting');
  }

  /** A moment's protection leaves a deletion held. The brake would hold other tests' too. */
  async hold(name: string) {
    await patch(name, { deletionProtection: true });
    await expect.poll(() => inCluster(name, '.status.deletion')).toBe('Held');
    await patch(name, { deletionProtection: false });
  }

  async cleanUp() {
    for (const name of this.names) {
      const { tenant } = await this.view(name);
      if (!tenant) continue;
      if (!tenant.deletion) await this.write(name, 'DELETE', `?confirm=${name}`);
      // A deletion that was left waiting would count toward the brake.
      await this.until(name, (it) => !it.tenant || !!it.tenant.deletion);
      await this.write(name, 'POST', '/confirm-delete', { confirm: name, now: true });
    }
  }

  private async view(name: string) {
    return (await (await this.api.get(`/api/v1/tenants/${name}`)).json()) as View;
  }

  private until(name: string, holds: (view: View) => boolean) {
    const isThere = async () => holds(await this.view(name));
    return expect.poll(isThere, { message: `waiting for ${name}`, intervals: [300] }).toBe(true);
  }

  private async write(name: string, method: string, path: string, data: object = {}) {
    const { etag = '' } = await this.view(name);
    return this.send(method, `/${name}${path}`, data, { 'if-match': etag });
  }

  private send(method: string, path: string, data: object, headers = {}) {
    return this.api.fetch(`/api/v1/tenants${path}`, {
      method,
      data,
      headers: { origin: new URL(world.url).origin, ...headers },
    });
  }
}
