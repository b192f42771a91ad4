import { createBrowserRouter, Navigate } from 'react-router';
import { DeletePage } from './deletion/DeletePage';
import { DeletionsPage } from './deletion/DeletionsPage';
import { FleetPage } from './fleet/FleetPage';
import { CreatePage } from './form/CreatePage';
import { EditPage } from './form/EditPage';
import { Crashed, NotFound, SignedOut } from './shell/PlainPages';
import { Shell } from './shell/Shell';
import { History } from './tenant/History';
import { Manifest } from './tenant/Manifest';
import { Overview } from './tenant/Overview';
import { People } from './tenant/People';
import { TenantPage } from './tenant/TenantPage';

export const router = createBrowserRouter([
  { path: '/signed-out', element: <SignedOut /> },
  { path: '/', element: <Navigate to="/tenants" replace /> },
  {
    element: <Shell />,
    errorElement: <Crashed />,
    children: [
      { path: '/tenants', element: <FleetPage /> },
      // Not under /tenants, where it would hide a tenant called "new".
      { path: '/new', element: <CreatePage /> },
      {
        path: '/tenants/:name',
        element: <TenantPage />,
        children: [
          { index: true, element: <Overview /> },
          { path: 'people', element: <People /> },
          { path: 'history', element: <History /> },
          { path: 'manifest', element: <Manifest /> },
        ],
      },
      { path: '/tenants/:name/edit', element: <EditPage /> },
      { path: '/tenants/:name/delete', element: <DeletePage /> },
      { path: '/deletions', element: <DeletionsPage /> },
      { path: '*', element: <NotFound /> },
    ],
  },
]);
