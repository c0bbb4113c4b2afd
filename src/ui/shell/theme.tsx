import { Monitor, Moon, Sun } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import { Segments } from '../kit/controls.tsx';

const key = 'wrought.theme';
const themes = [
  { value: 'light', label: 'Light', icon: Sun },
  { value: 'dark', label: 'Dark', icon: Moon },
  { value: 'system', label: 'As the system', icon: Monitor },
];

const chosenTheme = (): string => localStorage.getItem(key) ?? 'system';

export function applyTheme(): void {
  document.documentElement.dataset.theme = chosenTheme();
}

export function ThemeChoice(): ReactNode {
  const [theme, setTheme] = useState(chosenTheme);
  function choose(value: string): void {
    localStorage.setItem(key, value);
    setTheme(value);
    applyTheme();
  }
  return <Segments label="Theme" options={themes} value={theme} onChange={choose} iconsOnly />;
}
