//! Numbers as short texts and small pictures.

/// A share without its leading zero: `.31`.
pub fn share(value: f32) -> String {
    let text = format!("{value:.2}");
    text.strip_prefix('0').map_or("1.0".to_owned(), str::to_owned)
}

/// A difference in F1, with its sign.
pub fn gain(value: f32) -> String {
    if value.abs() < 0.05 { "±0.0".to_owned() } else { format!("{value:+.1}") }
}

pub fn clock(ms: u64) -> String {
    match ms / 1000 {
        seconds @ ..3600 => format!("{}:{:02}", seconds / 60, seconds % 60),
        seconds => format!("{}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60),
    }
}

/// A bar of up to `width` cells, to an eighth of a cell.
pub fn bar(fraction: f32, width: u16) -> String {
    const EIGHTHS: [&str; 8] = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"];
    let eighths = (fraction.clamp(0.0, 1.0) * f32::from(width) * 8.0).ceil() as usize;
    "█".repeat(eighths / 8) + EIGHTHS[eighths % 8]
}

/// The filled and the empty part of a track.
pub fn track(fraction: f32, width: u16) -> [String; 2] {
    let filled = (fraction.clamp(0.0, 1.0) * f32::from(width)).round() as usize;
    ["━".repeat(filled), "─".repeat(usize::from(width) - filled)]
}

/// One cell for each value, scaled to the largest.
pub fn sparkline(values: &[f32]) -> String {
    const LEVELS: [char; 7] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇'];
    let top = values.iter().copied().fold(f32::MIN_POSITIVE, f32::max);
    values.iter().map(|value| LEVELS[((value / top * 6.0).round() as usize).min(6)]).collect()
}

pub fn key(name: &str) -> &str {
    match name {
        "up" => "↑",
        "down" => "↓",
        "left" => "←",
        "right" => "→",
        "backtab" => "shift-tab",
        name => name,
    }
}
