import { Code } from '../ui/Code';
import { Card } from '../ui/Page';
import { Empty, Forbidden } from '../ui/States';
import { useView } from './useView';

export function Manifest() {
  const { yaml, can } = useView();
  if (yaml) {
    return (
      <Card title="YAML" hint="The tenant as a manifest for kubectl or Git.">
        <Code what="the YAML">{yaml}</Code>
      </Card>
    );
  }
  return can.viewHistory ? (
    <Empty icon="search" title="There is no manifest">
      The tenant is not in the cluster.
    </Empty>
  ) : (
    <Forbidden>Only platform admins see a tenant's manifest.</Forbidden>
  );
}
