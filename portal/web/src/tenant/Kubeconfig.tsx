import { useMutation } from '@tanstack/react-query';
import { answer, api } from '../api/client';
import { named } from '../api/queries';
import { Button } from '../ui/Button';
import { Code } from '../ui/Code';
import { Card } from '../ui/Page';
import { Refusal } from '../ui/States';

// Fetched, and not linked to, so that a refusal is shown here instead of being saved as a file.
async function save(name: string) {
  const file = await answer(
    api.GET('/api/v1/tenants/{name}/kubeconfig', { ...named(name), parseAs: 'blob' }),
  );
  const link = document.createElement('a');
  link.href = URL.createObjectURL(file);
  link.download = `${name}.kubeconfig`;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

export function Kubeconfig({ name }: { name: string }) {
  const download = useMutation({ mutationFn: save });
  return (
    <Card title="Use kubectl">
      <p className="muted">
        The kubeconfig has a context for each namespace, and holds no secret. It signs you in
        through your browser, for which you need the kubelogin plugin.
      </p>
      <Button icon="download" busy={download.isPending} onClick={() => download.mutate(name)}>
        Download kubeconfig
      </Button>
      <Refusal error={download.error} />
      <Code what="the command">{`kubectl get pods --kubeconfig ${name}.kubeconfig`}</Code>
    </Card>
  );
}
