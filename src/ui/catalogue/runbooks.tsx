import { BookOpen } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import { stepId } from '../../model/operation.ts';
import type { Runbook } from '../../model/resources.ts';
import { StepsEditor, stepDraftOf, stepsFromDrafts } from '../actions/steps-editor.tsx';
import { Check, Field, useFields } from '../kit/controls.tsx';
import { FormDialog, type SendAttempt } from '../kit/dialog.tsx';
import { wordsIn, wordsOf } from '../kit/format.ts';
import { Page, Records, Tags } from '../kit/layout.tsx';
import { patchOf, saveChanges } from '../kit/saving.ts';
import { useSession } from '../session/session.ts';
import { DeleteButton, EditButton, NewButton, useRecords } from './records.tsx';

const inOrder = (runbook?: Runbook): Runbook['steps'] => runbook?.steps.toSorted((a, b) => a.order - b.order) ?? [];

function RunbookDialog({ runbook, onClose }: { runbook?: Runbook; onClose: () => void }): ReactNode {
  const { client, may } = useSession();
  const [{ name, description, traits }, bound] = useFields({
    name: runbook?.name ?? '',
    description: runbook?.description ?? '',
    traits: runbook?.traits.join(', ') ?? '',
  });
  const [isPublic, setPublic] = useState(runbook?.public ?? false);
  const [firstDrafts] = useState(() => inOrder(runbook).map(stepDraftOf));
  const [drafts, setDrafts] = useState(firstDrafts);

  async function send({ idempotencyKey, overruled }: SendAttempt): Promise<void> {
    const steps = stepsFromDrafts(drafts).map((step, order) => ({ ...step, order }));
    const edited = drafts !== firstDrafts;
    // The service masks a step's secrets, and the masks must not be saved in their place.
    if (edited && drafts.some(({ args }) => args.includes('******')))
      throw new Error('Type the hidden values (******) again.');
    const fields = {
      name: name.trim(),
      description: description.trim() || null,
      public: isPublic,
      traits: [...new Set(wordsIn(traits))].sort(),
      ...(edited && { steps }),
    };
    if (!runbook) return client.request('POST', '/wrought/v1/runbooks', { body: fields, idempotencyKey });
    return saveChanges(client, {
      route: `/v1/runbooks/${runbook.uuid}`,
      patchRoute: `/wrought/v1/runbooks/${runbook.uuid}`,
      opened: runbook,
      overruled,
      patch: patchOf(runbook, fields),
      together: ['/steps', '/traits', '/public'],
    });
  }
  return (
    <FormDialog title={runbook ? `Edit: ${runbook.name}` : 'New runbook'} verb="Save" send={send} onClose={onClose}>
      <div className="fields">
        <Field label="Name" required {...bound('name')} />
        <Field
          label="Traits"
          placeholder="CUSTOM_BURN_IN"
          hint="It is meant for nodes with one of them."
          {...bound('traits')}
        />
      </div>
      <Field label="Description" {...bound('description')} />
      {may('baremetal:runbook:update:public') && (
        <Check checked={isPublic} onChange={setPublic}>
          Every project may use it
        </Check>
      )}
      <StepsEditor phases={['clean', 'service']} steps={drafts} onChange={setDrafts} />
    </FormDialog>
  );
}

export function RunbooksPage(): ReactNode {
  const { may } = useSession();
  const [editing, setEditing] = useState<{ runbook?: Runbook }>();
  const add = may('baremetal:runbook:create') && <NewButton noun="runbook" onClick={() => setEditing({})} />;
  return (
    <Page
      title="Runbooks"
      about="Named lists of steps. To run one, select nodes and choose Clean or Service."
      buttons={add}
    >
      <Records
        label="Runbooks"
        query={useRecords<Runbook>('runbooks')}
        empty={{
          icon: BookOpen,
          title: 'No runbooks',
          children:
            'Keep a burn-in, a firmware update or a set of BIOS settings under a name, and run it on any number of nodes.',
        }}
        columns={{
          Name: ({ name, description }) => (
            <>
              <strong>{name}</strong>
              <span className="prose soft small">{description}</span>
            </>
          ),
          Steps: (runbook) => (
            <span className="prose">
              {inOrder(runbook)
                .map((step) => wordsOf(stepId(step)))
                .join(' › ')}
            </span>
          ),
          Traits: ({ traits }) => <Tags of={traits} />,
          For: (runbook) => (
            <span className="soft nowrap">{runbook.public ? 'Every project' : (runbook.owner ?? 'Operators')}</span>
          ),
          Actions: (runbook) =>
            may('baremetal:runbook:update', runbook) && (
              <span className="row end">
                <EditButton name={runbook.name} onClick={() => setEditing({ runbook })} />
                <DeleteButton record={runbook} name={runbook.name} route={`/v1/runbooks/${runbook.uuid}`}>
                  Work that it has started goes on.
                </DeleteButton>
              </span>
            ),
        }}
      />
      {editing && <RunbookDialog {...editing} onClose={() => setEditing(undefined)} />}
    </Page>
  );
}
