//! Pixels, and the few shapes that figures are made of.

use std::sync::LazyLock;

use tiny_skia::{
    Color, FillRule, LineCap, LineJoin, Paint, Path, PathBuilder, Pixmap, PixmapPaint, Rect,
    Stroke, StrokeDash, Transform,
};
use ttf_parser::{Face, GlyphId, OutlineBuilder};

/// Pixels from the left and from the top.
pub(crate) type Point = (f32, f32);

static FONT: LazyLock<Face<'static>> =
    LazyLock::new(|| Face::parse(dejavu::sans::regular(), 0).expect("the built-in font is valid"));

/// Which part of a line of text is put at a point. It is always centred in its height.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Anchor {
    Start,
    Middle,
    End,
}

/// One line of text, measured.
#[derive(Clone, Debug)]
pub(crate) struct Text {
    glyphs: Vec<GlyphId>,
    pub size: f32,
    pub width: f32,
}

impl Text {
    pub fn new(text: &str, size: f32) -> Self {
        Self::within(text, size, 2000.0)
    }

    /// Text that is too wide loses its middle, because names tend to differ at their ends.
    /// A character that the font lacks is spelled as its number, so that labels stay distinct.
    pub fn within(text: &str, size: f32, max_width: f32) -> Self {
        let mut glyphs = Vec::new();
        for character in text.chars().map(|c| if c.is_control() { ' ' } else { c }) {
            match FONT.glyph_index(character) {
                Some(glyph) => glyphs.push(glyph),
                None => glyphs.extend(
                    format!("‹{:X}›", u32::from(character))
                        .chars()
                        .filter_map(|c| FONT.glyph_index(c)),
                ),
            }
        }
        let width_of = |glyphs: &[GlyphId]| {
            glyphs
                .iter()
                .map(|&glyph| advance(glyph, size))
                .sum::<f32>()
        };
        if width_of(&glyphs) > max_width {
            let fits = |used: &mut f32, glyph: &GlyphId| {
                *used += advance(*glyph, size);
                (*used <= (max_width - size) / 2.0).then_some(())
            };
            let (head, tail) = (
                glyphs.iter().scan(0.0, fits).count(),
                glyphs.iter().rev().scan(0.0, fits).count(),
            );
            glyphs.splice(head..glyphs.len() - tail, FONT.glyph_index('…'));
        }
        Self {
            width: width_of(&glyphs),
            glyphs,
            size,
        }
    }

    /// The outlines of the glyphs, with the anchor at the origin.
    fn outline(&self, anchor: Anchor) -> Option<Path> {
        let x = match anchor {
            Anchor::Start => 0.0,
            Anchor::Middle => -self.width / 2.0,
            Anchor::End => -self.width,
        };
        let mut pen = Pen {
            path: PathBuilder::new(),
            origin: (x, 0.35 * self.size),
            scale: font_scale(self.size),
        };
        for &glyph in &self.glyphs {
            FONT.outline_glyph(glyph, &mut pen);
            pen.origin.0 += advance(glyph, self.size);
        }
        pen.path.finish()
    }
}

fn font_scale(size: f32) -> f32 {
    size / f32::from(FONT.units_per_em())
}

fn advance(glyph: GlyphId, size: f32) -> f32 {
    f32::from(FONT.glyph_hor_advance(glyph).unwrap_or(0)) * font_scale(size)
}

/// Copies glyph outlines into a path.
struct Pen {
    path: PathBuilder,
    origin: Point,
    scale: f32,
}

impl Pen {
    fn place(&self, x: f32, y: f32) -> Point {
        (
            self.origin.0 + x * self.scale,
            self.origin.1 - y * self.scale,
        )
    }
}

impl OutlineBuilder for Pen {
    fn move_to(&mut self, x: f32, y: f32) {
        let (x, y) = self.place(x, y);
        self.path.move_to(x, y);
    }

    fn line_to(&mut self, x: f32, y: f32) {
        let (x, y) = self.place(x, y);
        self.path.line_to(x, y);
    }

    fn quad_to(&mut self, x1: f32, y1: f32, x: f32, y: f32) {
        let ((x1, y1), (x, y)) = (self.place(x1, y1), self.place(x, y));
        self.path.quad_to(x1, y1, x, y);
    }

    fn curve_to(&mut self, x1: f32, y1: f32, x2: f32, y2: f32, x: f32, y: f32) {
        let ((x1, y1), (x2, y2), (x, y)) =
            (self.place(x1, y1), self.place(x2, y2), self.place(x, y));
        self.path.cubic_to(x1, y1, x2, y2, x, y);
    }

    fn close(&mut self) {
        self.path.close();
    }
}

/// A white picture to draw on. Whatever falls outside it is cut off.
#[derive(Debug)]
pub(crate) struct Canvas(pub Pixmap);

impl Canvas {
    pub fn new(width: f32, height: f32) -> Self {
        let mut pixmap = Pixmap::new(width as u32, height as u32)
            .expect("a figure's size is bounded and not zero");
        pixmap.fill(Color::WHITE);
        Self(pixmap)
    }

    pub fn paint_pixels(&mut self, colour_at: impl Fn(usize, usize) -> Option<Color>) {
        let width = self.0.width() as usize;
        for (index, pixel) in self.0.pixels_mut().iter_mut().enumerate() {
            if let Some(colour) = colour_at(index % width, index / width) {
                *pixel = colour.premultiply().to_color_u8();
            }
        }
    }

    pub fn paste(&mut self, other: &Self, (x, y): Point) {
        self.0.draw_pixmap(
            x as i32,
            y as i32,
            other.0.as_ref(),
            &PixmapPaint::default(),
            Transform::identity(),
            None,
        );
    }

    pub fn fill(&mut self, (left, top): Point, (right, bottom): Point, colour: Color) {
        let rect = Rect::from_ltrb(left, top, right, bottom);
        self.fill_path(
            rect.map(PathBuilder::from_rect),
            Transform::identity(),
            colour,
        );
    }

    pub fn outline(&mut self, (left, top): Point, (right, bottom): Point, colour: Color) {
        let corners = [
            (left, top),
            (right, top),
            (right, bottom),
            (left, bottom),
            (left, top),
        ];
        self.line(&corners, 2.0, false, colour);
    }

    /// A canvas with this one above `lower`, both centred horizontally.
    pub fn above(&self, lower: &Self) -> Self {
        let (width, top) = (self.0.width().max(lower.0.width()), self.0.height());
        let mut both = Self::new(width as f32, (top + lower.0.height()) as f32);
        for (part, y) in [(self, 0), (lower, top)] {
            both.paste(part, (((width - part.0.width()) / 2) as f32, y as f32));
        }
        both
    }

    pub fn dot(&mut self, (x, y): Point, radius: f32, colour: Color) {
        self.fill_path(
            PathBuilder::from_circle(x, y, radius),
            Transform::identity(),
            colour,
        );
    }

    pub fn line(&mut self, points: &[Point], width: f32, is_dashed: bool, colour: Color) {
        let Some((first, rest)) = points.split_first() else {
            return;
        };
        if rest.iter().all(|point| point == first) {
            return self.dot(*first, 0.7 * width, colour);
        }
        let mut path = PathBuilder::new();
        path.move_to(first.0, first.1);
        rest.iter().for_each(|&(x, y)| path.line_to(x, y));
        let dash = is_dashed
            .then(|| StrokeDash::new(vec![3.0 * width, 3.0 * width], 0.0))
            .flatten();
        let stroke = Stroke {
            width,
            dash,
            line_cap: LineCap::Round,
            line_join: LineJoin::Round,
            ..Stroke::default()
        };
        if let Some(path) = path.finish() {
            self.0
                .stroke_path(&path, &paint(colour), &stroke, Transform::identity(), None);
        }
    }

    pub fn text(&mut self, text: &Text, (x, y): Point, anchor: Anchor, colour: Color) {
        self.fill_path(
            text.outline(anchor),
            Transform::from_translate(x, y),
            colour,
        );
    }

    /// Black text that reads upwards.
    pub fn vertical_text(&mut self, text: &Text, (x, y): Point, anchor: Anchor) {
        self.fill_path(
            text.outline(anchor),
            Transform::from_rotate(-90.0).post_translate(x, y),
            Color::BLACK,
        );
    }

    fn fill_path(&mut self, path: Option<Path>, transform: Transform, colour: Color) {
        if let Some(path) = path {
            self.0
                .fill_path(&path, &paint(colour), FillRule::Winding, transform, None);
        }
    }
}

fn paint(colour: Color) -> Paint<'static> {
    let mut paint = Paint::default();
    paint.set_color(colour);
    paint
}
