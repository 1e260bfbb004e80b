//! Figures as PNG: the SVG, drawn with an embedded font.

use super::Figure;
use crate::base::{Result, fault};
use resvg::{tiny_skia, usvg};

/// Three device pixels to each unit make about 300 dpi in print.
const ZOOM: f32 = 3.0;

pub fn render(figure: &Figure) -> Result<Vec<u8>> {
    let font = usvg::FontdbResolver::new(|| {
        let mut fonts = usvg::fontdb::Database::new();
        fonts.load_font_data(dejavu::sans::regular().to_vec());
        fonts
    });
    let resolvers = usvg::Resolvers { font: &font, ..Default::default() };
    let failed = |cause: &dyn std::fmt::Display| fault!("the figure could not be drawn: {cause}");
    let tree = usvg::Tree::from_data(super::svg::render(figure).as_bytes(), &Default::default(), &resolvers)
        .map_err(|error| failed(&error))?;
    let zoom = ZOOM.min(8000.0 / tree.size().width().max(tree.size().height()));
    let pixmap = tiny_skia::Pixmap::new((tree.size().width() * zoom) as u32, (tree.size().height() * zoom) as u32);
    let mut pixmap = pixmap.ok_or_else(|| failed(&"it has no area"))?;
    resvg::render(&tree, tiny_skia::Transform::from_scale(zoom, zoom), &mut pixmap.as_mut());
    pixmap.encode_png().map_err(|error| failed(&error))
}
