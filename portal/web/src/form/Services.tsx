import { plain } from '../lib/format';
import { Group, SpecCheck, SpecList, SpecSet, SpecText } from './controls';
import { useDraft } from './draft';

export function Services() {
  const { spec, profile, me } = useDraft();
  const { storage, database, extensions } = me.install;
  const limits = profile?.database;
  const size = profile?.storage?.maxSize ?? profile?.storage?.maxSizeCeiling;
  return (
    <>
      {!storage && !database && (
        <p className="muted">This install offers neither buckets nor databases.</p>
      )}
      {(storage || spec.storage) && (
        <SpecList
          path={['storage', 'buckets']}
          title="Buckets"
          hint="S3 buckets that only this tenant's keys open. One that you remove keeps its data until the tenant is deleted."
          noun="bucket"
          blank={{ name: '' }}
        >
          {(item) => (
            <>
              <SpecText path={[...item, 'name']} label="Bucket name" required />
              <div className="whole">
                <SpecCheck
                  path={[...item, 'versioning']}
                  label="Keep earlier versions of objects"
                />
              </div>
            </>
          )}
        </SpecList>
      )}
      {spec.storage && (
        <div className="pair">
          <SpecText
            path={['storage', 'maxSize']}
            label="Size limit of all buckets"
            placeholder={plain(size ?? 'No limit')}
            hint="Such as 500Gi. It needs Ceph."
          />
        </div>
      )}
      {(database || spec.database) && (
        <Group title="Database">
          <SpecCheck
            path={['database', 'enabled']}
            label="Give it a PostgreSQL database"
            hint="Turning it off later keeps the data until the tenant is deleted."
          />
          {spec.database?.enabled && (
            <>
              <div className="pair">
                <SpecText
                  path={['database', 'connectionLimit']}
                  label="Connection limit"
                  type="number"
                  placeholder={String(
                    limits?.connectionLimit ?? limits?.connectionLimitCeiling ?? 'No limit',
                  )}
                />
              </div>
              <SpecSet
                path={['database', 'extensions']}
                legend="Extensions"
                options={extensions.map((it) => [it, it])}
              />
            </>
          )}
        </Group>
      )}
    </>
  );
}
