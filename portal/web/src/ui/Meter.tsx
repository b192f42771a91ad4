interface Props {
  label: string;
  /** Absent if it is unknown, which is drawn hatched and never as empty. */
  percent: number | null | undefined;
  text: string;
}

const toneOf = (percent: number) => (percent >= 100 ? 'bad' : percent >= 80 ? 'warn' : 'info');

const meter = ({ label, text }: Props, percent: number) => ({
  role: 'meter',
  'aria-label': label,
  'aria-valuenow': Math.min(percent, 100),
  'aria-valuemin': 0,
  'aria-valuemax': 100,
  'aria-valuetext': text,
});

/** A `share` is a part of a whole, so being full is no cause for alarm. */
export function Bar(props: Props & { share?: boolean }) {
  const { label, percent, text, share } = props;
  return (
    <div className="bar">
      <span className="muted">{label}</span>
      <span>{text}</span>
      {percent == null ? (
        <div className="bar-track unknown" />
      ) : (
        <div
          className={`bar-track tone-${share ? 'info' : toneOf(percent)}`}
          {...meter(props, percent)}
        >
          <div style={{ width: `${Math.min(percent, 100)}%` }} />
        </div>
      )}
    </div>
  );
}

export function Gauge(props: Props) {
  const { label, percent, text } = props;
  const isKnown = percent != null;
  return (
    <div className="gauge">
      <div
        className={isKnown ? `gauge-ring tone-${toneOf(percent)}` : 'gauge-ring unknown'}
        {...(isKnown && meter(props, percent))}
      >
        <svg viewBox="0 0 40 40" aria-hidden="true">
          <circle cx="20" cy="20" r="17" pathLength="100" />
          {!!percent && (
            <circle cx="20" cy="20" r="17" pathLength="100" strokeDasharray={`${percent} 100`} />
          )}
        </svg>
        <span>{isKnown ? `${percent}%` : '?'}</span>
      </div>
      <strong>{label}</strong>
      <span className="muted">{text}</span>
    </div>
  );
}
